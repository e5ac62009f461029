#include "store/stem.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define DAY_FORMAT "%Y-%m-%d"
#define SECOND_FORMAT "%Y%m%dT%H%M%S"
#define DAY_SHAPE "0000-00-00"
#define STEM_SHAPE "00000000T000000.000Z"
#define STEM_LENGTH (sizeof(STEM_SHAPE) - 1)
#define FIRST_YEAR 1970
#define LAST_YEAR 2261
#define TM_BASE_YEAR 1900

static const char *const suffixes[STEM_FILE_COUNT] = {
	[STEM_METADATA] = ".json",         [STEM_RUNNING] = ".running.gz", [STEM_FOLDED] = ".folded",
	[STEM_FOLDED_GZIP] = ".folded.gz", [STEM_PPROF] = ".pb.gz",        [STEM_EVENTS] = ".events",
};

const char *stem_suffix(enum stem_file file)
{
	return suffixes[file];
}

static struct tm calendar_of(uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
	struct tm calendar = { 0 };
	gmtime_r(&seconds, &calendar);
	return calendar;
}

struct stem_name stem_day(uint64_t time_ns)
{
	struct stem_name name;
	struct tm calendar = calendar_of(time_ns);
	strftime(name.text, sizeof(name.text), DAY_FORMAT, &calendar);
	return name;
}

struct stem_name stem_time(uint64_t time_ns)
{
	struct stem_name name;
	struct tm calendar = calendar_of(time_ns);
	strftime(name.text, sizeof(name.text), DAY_FORMAT "T%H:%M:%SZ", &calendar);
	return name;
}

static void append(struct stem_name *name, const char *text)
{
	size_t length = strlen(name->text);
	snprintf(name->text + length, sizeof(name->text) - length, "%s", text);
}

static void append_stem(struct stem_name *name, uint64_t time_ns)
{
	struct tm calendar = calendar_of(time_ns);
	size_t length = strlen(name->text);
	length += strftime(name->text + length, sizeof(name->text) - length, SECOND_FORMAT, &calendar);
	snprintf(name->text + length, sizeof(name->text) - length, ".%03uZ",
		 (unsigned)(time_ns % NS_PER_SECOND / NS_PER_MS));
}

struct stem_name stem_path(uint64_t time_ns)
{
	struct stem_name name = stem_day(time_ns);
	append(&name, "/");
	append_stem(&name, time_ns);
	return name;
}

struct stem_name stem_file_name(uint64_t time_ns, enum kind kind, enum stem_file file)
{
	struct stem_name name = { "" };
	append_stem(&name, time_ns);
	if (file >= STEM_FOLDED) {
		append(&name, ".");
		append(&name, kind_info(kind)->name);
	}
	append(&name, suffixes[file]);
	return name;
}

struct stem_name stem_temporary_name(uint64_t time_ns, enum kind kind, enum stem_file file)
{
	struct stem_name name = { "." };
	append(&name, stem_file_name(time_ns, kind, file).text);
	append(&name, STEM_TEMPORARY_SUFFIX);
	return name;
}

struct stem_name stem_possible_name(uint64_t time_ns, size_t index)
{
	const size_t files = STEM_FILE_COUNT - STEM_FOLDED;
	if (index < STEM_FOLDED)
		return stem_file_name(time_ns, KIND_UNKNOWN, index);
	index -= STEM_FOLDED;
	return stem_file_name(time_ns, KIND_CPU + index / files, STEM_FOLDED + index % files);
}

/* A '0' in the shape stands for any digit. */
static bool starts_with_shape(const char *text, const char *shape)
{
	for (; *shape; text++, shape++)
		if (*shape == '0' ? *text < '0' || *text > '9' : *text != *shape)
			return false;
	return true;
}

/* Reads `count` digits and passes the separator after them, if there is one. */
static int take_digits(const char **text, int count)
{
	int value = 0;
	while (count--)
		value = value * 10 + (*(*text)++ - '0');
	if (**text && (**text < '0' || **text > '9'))
		++*text;
	return value;
}

static bool parse_time(const char *text, bool with_time_of_day, uint64_t *ret_ns)
{
	int year = take_digits(&text, 4);
	struct tm given = { .tm_year = year - TM_BASE_YEAR };
	given.tm_mon = take_digits(&text, 2) - 1;
	given.tm_mday = take_digits(&text, 2);
	uint64_t milliseconds = 0;
	if (with_time_of_day) {
		given.tm_hour = take_digits(&text, 2);
		given.tm_min = take_digits(&text, 2);
		given.tm_sec = take_digits(&text, 2);
		milliseconds = take_digits(&text, 3);
	}

	/* timegm() turns 30 February into a day of March. */
	struct tm real = given;
	time_t seconds = timegm(&real);
	if (year < FIRST_YEAR || year > LAST_YEAR || real.tm_mon != given.tm_mon || real.tm_mday != given.tm_mday ||
	    real.tm_hour != given.tm_hour || real.tm_min != given.tm_min)
		return false;

	*ret_ns = seconds * NS_PER_SECOND + milliseconds * NS_PER_MS;
	return true;
}

bool stem_parse_day(const char *name, uint64_t *ret_ns)
{
	return starts_with_shape(name, DAY_SHAPE) && !name[STEM_DAY_LENGTH] && parse_time(name, false, ret_ns);
}

static bool parse_ending(char *ending, struct stem_parts *parts)
{
	for (parts->file = STEM_METADATA; parts->file < STEM_FOLDED; parts->file++)
		if (!strcmp(ending, suffixes[parts->file]))
			return true;

	char *suffix = ending[0] == '.' ? strchr(ending + 1, '.') : NULL;
	for (enum stem_file file = STEM_FOLDED; suffix && file < STEM_FILE_COUNT; file++) {
		if (strcmp(suffix, suffixes[file]) != 0)
			continue;
		*suffix = '\0';
		parts->file = file;
		parts->kind = kind_find(ending + 1);
		return parts->kind != KIND_UNKNOWN && !strcmp(ending + 1, kind_info(parts->kind)->name);
	}
	return false;
}

bool stem_parse_file_name(const char *name, struct stem_parts *ret)
{
	struct stem_parts parts = { .temporary = name[0] == '.' };
	name += parts.temporary;

	struct stem_name ending = { "" };
	if (!starts_with_shape(name, STEM_SHAPE) || strlen(name) >= sizeof(ending.text))
		return false;

	append(&ending, name + STEM_LENGTH);
	if (parts.temporary) {
		if (!text_ends_with(ending.text, STEM_TEMPORARY_SUFFIX))
			return false;
		ending.text[strlen(ending.text) - strlen(STEM_TEMPORARY_SUFFIX)] = '\0';
	}
	if (!parse_ending(ending.text, &parts) || !parse_time(name, true, &parts.time_ns))
		return false;

	*ret = parts;
	return true;
}
