#include "cli/moment.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* 1973. A smaller bare number is taken for seconds ago. */
#define MIN_UNIX_SECONDS 100000000
#define MAX_TEXT 64

static uint64_t read_fraction_ns(const char **text)
{
	uint64_t ns = 0, digit_ns = NS_PER_SECOND;

	if (**text != '.' && **text != ',')
		return 0;
	for (++*text; isdigit((unsigned char)**text); ++*text) {
		digit_ns /= 10;
		ns += digit_ns * (**text - '0');
	}
	return ns;
}

static bool read_zone(const char *text, long *ret_offset_seconds)
{
	struct tm fields = { 0 };

	text += strspn(text, " ");
	const char *end = !*text || strcasecmp(text, "UTC") == 0 || strcasecmp(text, "Z") == 0
				  ? ""
				  : strptime(text, "%z", &fields);
	*ret_offset_seconds = fields.tm_gmtoff;
	return end && !*end;
}

static int parse_as(const char *text, const char *format, uint64_t now_ns, uint64_t *ret_ns)
{
	time_t now = (time_t)(now_ns / NS_PER_SECOND);
	struct tm fields;
	long offset_seconds = 0;

	gmtime_r(&now, &fields);
	fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
	const char *rest = strptime(text, format, &fields);
	if (!rest)
		return -EINVAL;
	uint64_t fraction_ns = text_ends_with(format, "%S") ? read_fraction_ns(&rest) : 0;
	if (!read_zone(rest, &offset_seconds))
		return -EINVAL;

	/* timegm() would take 30 February for 2 March. */
	int day = fields.tm_mday;
	time_t seconds = timegm(&fields) - offset_seconds;
	if (fields.tm_mday != day || seconds < 0 || seconds > UINT32_MAX)
		return -EINVAL;
	*ret_ns = seconds * NS_PER_SECOND + fraction_ns;
	return 0;
}

static int parse_calendar(const char *text, uint64_t now_ns, uint64_t *ret_ns)
{
	static const char *const formats[] = {
		"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M",
		"%Y-%m-%d",          "%Y%m%dT%H%M%S",     "%H:%M:%S",       "%H:%M",
	};

	for (size_t i = 0; i < LENGTH(formats); i++)
		if (!parse_as(text, formats[i], now_ns, ret_ns))
			return 0;
	return -EINVAL;
}

static int parse_number(const char *text, uint64_t now_ns, uint64_t *ret_ns)
{
	char duration[MAX_TEXT];
	uint64_t ns = 0;
	size_t length = strlen(text) - (text_ends_with(text, " ago") ? strlen(" ago") : 0);
	bool marked = *text == '@' || *text == '-';

	if (length >= sizeof(duration))
		return -EINVAL;
	snprintf(duration, sizeof(duration), "%.*s", (int)(length - marked), text + marked);
	if (units_parse_duration(duration, &ns))
		return -EINVAL;

	bool bare = !text[strspn(text, "0123456789.")];
	/* 20261225 is not meant as a number of seconds. */
	if (bare && length == strlen("20261225") && !parse_as(text, "%Y%m%d", now_ns, ret_ns))
		return 0;
	bool absolute = *text == '@' || (bare && ns >= MIN_UNIX_SECONDS * NS_PER_SECOND);
	*ret_ns = absolute ? ns : now_ns - MIN(ns, now_ns);
	return 0;
}

int moment_parse(const char *text, uint64_t now_ns, uint64_t *ret_ns)
{
	uint64_t ns = now_ns;

	if (strcasecmp(text, "now") != 0 && parse_calendar(text, now_ns, &ns) && parse_number(text, now_ns, &ns))
		return -EINVAL;
	*ret_ns = MAX(ns, 1);
	return 0;
}
