#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)
#define TIB (GIB << 10)
#define MAX_FRACTION_SCALE 1000000000

/* The first spelling is the one that is printed. Smallest unit first. */
struct unit {
	uint64_t scale;
	const char *spellings[6];
};

static const struct unit durations[] = {
	{ 1, { "ns" } },
	{ NS_PER_US, { "us", "µs" } },
	{ NS_PER_MS, { "ms" } },
	{ NS_PER_SECOND, { "s", "", "sec", "second", "seconds" } },
	{ NS_PER_MINUTE, { "min", "m", "minute", "minutes" } },
	{ NS_PER_HOUR, { "h", "hour", "hours" } },
	{ NS_PER_DAY, { "d", "day", "days" } },
	{ 7 * NS_PER_DAY, { "w", "week", "weeks" } },
	{ 0 },
};

static const struct unit sizes[] = {
	{ 1, { "B", "" } },
	{ KIB, { "KiB", "K", "KB", "Ki" } },
	{ MIB, { "MiB", "M", "MB", "Mi" } },
	{ GIB, { "GiB", "G", "GB", "Gi" } },
	{ TIB, { "TiB", "T", "TB", "Ti" } },
	{ 0 },
};

static int read_digits(const char **text, uint64_t *ret)
{
	uint64_t value = 0;

	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	for (; isdigit((unsigned char)**text); ++*text)
		if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, **text - '0', &value))
			return -ERANGE;
	*ret = value;
	return 0;
}

int units_parse_count(const char *text, uint64_t *ret)
{
	uint64_t value = 0;
	int err = read_digits(&text, &value);
	if (err || *text)
		return err ? err : -EINVAL;
	*ret = value;
	return 0;
}

static uint64_t find_scale(const struct unit *units, const char *word, size_t length)
{
	for (const struct unit *unit = units; unit->scale; unit++)
		for (const char *const *spelling = unit->spellings; *spelling; spelling++)
			if (strlen(*spelling) == length && strncasecmp(*spelling, word, length) == 0)
				return unit->scale;
	return 0;
}

/* One number and its unit, which may be left out only if may_be_bare and nothing follows. */
static int read_term(const char **text, const struct unit *units, bool may_be_bare, uint64_t *ret)
{
	uint64_t whole = 0, fraction = 0, fraction_scale = 1;

	int err = **text == '.' ? 0 : read_digits(text, &whole);
	if (err)
		return err;
	if (**text == '.') {
		if (!isdigit((unsigned char)*++*text))
			return -EINVAL;
		for (; isdigit((unsigned char)**text); ++*text) {
			if (fraction_scale < MAX_FRACTION_SCALE) {
				fraction = fraction * 10 + (**text - '0');
				fraction_scale *= 10;
			}
		}
	}

	*text += strspn(*text, " ");
	size_t length = strcspn(*text, "0123456789. ");
	uint64_t scale = find_scale(units, *text, length);
	if (!scale || (!length && (**text || !may_be_bare)))
		return -EINVAL;
	*text += length + strspn(*text + length, " ");

	unsigned __int128 value =
		(unsigned __int128)whole * scale + (unsigned __int128)fraction * scale / fraction_scale;
	if (value > INT64_MAX)
		return -ERANGE;
	*ret = value;
	return 0;
}

int units_parse_duration(const char *text, uint64_t *ret_ns)
{
	uint64_t total_ns = 0;

	for (bool first = true; first || *text; first = false) {
		uint64_t term_ns = 0;
		int err = read_term(&text, durations, first, &term_ns);
		if (err)
			return err;
		total_ns += term_ns;
		if (total_ns > INT64_MAX)
			return -ERANGE;
	}
	*ret_ns = total_ns;
	return 0;
}

int units_parse_size(const char *text, uint64_t *ret_bytes)
{
	uint64_t bytes = 0;
	int err = read_term(&text, sizes, true, &bytes);
	if (err || *text)
		return err ? err : -EINVAL;
	*ret_bytes = bytes;
	return 0;
}

static struct quantity format(const struct unit *unit, uint64_t value)
{
	struct quantity quantity;

	while (unit[1].scale && unit[1].scale <= value)
		unit++;
	double number = (double)value / (double)unit->scale;
	int decimals = value % unit->scale == 0 || number >= 100 ? 0 : number >= 10 ? 1 : 2;
	snprintf(quantity.text, sizeof(quantity.text), "%.*f %s", decimals, number, unit->spellings[0]);
	return quantity;
}

struct quantity units_duration(uint64_t ns)
{
	return format(durations, ns);
}

struct quantity units_size(uint64_t bytes)
{
	return format(sizes, bytes);
}
