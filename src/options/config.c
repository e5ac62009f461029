#include "options/config.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/encoding.h"
#include "base/text.h"
#include "base/units.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_KEY_BYTES 64

/* Word processors and wikis curl the quotes. */
static const struct {
	const char *open, *close;
} quotes[] = { { "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" } };

static size_t space_at(const char *text)
{
	return isspace((unsigned char)*text) ? 1 : text_starts_with(text, NO_BREAK_SPACE) ? strlen(NO_BREAK_SPACE) : 0;
}

static char *trim(char *text)
{
	while (space_at(text))
		text += space_at(text);

	char *end = text;
	for (char *at = text; *at;) {
		size_t space = space_at(at);
		at += space ? space : 1;
		if (!space)
			end = at;
	}
	*end = '\0';
	return text;
}

static bool is_comment(const char *text)
{
	return *text == '#' || *text == ';';
}

static void drop_comment(char *text)
{
	for (char *at = text; *at; at++) {
		size_t space = space_at(at);
		if (space && is_comment(at + space)) {
			*at = '\0';
			return;
		}
	}
}

/* NULL if a quote is left open, or text follows it. */
static char *clean_value(char *value)
{
	char *start = value;
	while (space_at(start))
		start += space_at(start);

	for (size_t i = 0; i < LENGTH(quotes); i++) {
		if (!text_starts_with(start, quotes[i].open))
			continue;
		start += strlen(quotes[i].open);
		char *end = strstr(start, quotes[i].close);
		if (!end)
			return NULL;
		const char *after = trim(end + strlen(quotes[i].close));
		*end = '\0';
		return !*after || is_comment(after) ? start : NULL;
	}
	drop_comment(value);
	return trim(value);
}

/* Ends the first line of *rest with a NUL, and moves *rest past it. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	*rest = end + (text_starts_with(end, "\r\n") ? 2 : *end ? 1 : 0);
	*end = '\0';
	/* Files joined with cat have a mark at each seam. */
	if (text_starts_with(line, ENCODING_UTF8_MARK))
		line += strlen(ENCODING_UTF8_MARK);
	return trim(line);
}

static int read_entry(char *line, config_handler *handler, void *context, struct problem *problem)
{
	char *separator = line + strcspn(line, "=:#;");
	char spelling[MAX_KEY_BYTES + 1];
	snprintf(spelling, sizeof(spelling), "%.*s", (int)(separator - line), line);
	char *key = clean_value(spelling + strspn(spelling, "-"));

	bool has_value = *separator == '=' || *separator == ':';
	const char *value = has_value ? clean_value(separator + 1) : NULL;
	if (!key || (has_value && !value))
		return problem_set(problem, -EINVAL, "the quotes do not pair up; put one pair around the whole value");
	if (!has_value && strpbrk(key, " \t"))
		return problem_set(problem, -EINVAL, "'%s' has no =; write key = value, or start a comment with #",
				   key);

	for (char *letter = key; *letter; letter++)
		*letter = (char)(*letter == '_' || *letter == ' ' ? '-' : tolower((unsigned char)*letter));
	return handler(context, key, value, problem);
}

/* Sections only group keys for the reader, and mean nothing. */
static int read_line(char *line, config_handler *handler, void *context, struct problem *problem)
{
	if (*line == '[' && !strchr(line, ']'))
		return problem_set(problem, -EINVAL, "this line is not understood; write key = value or [section]");
	return !*line || *line == '[' || is_comment(line) ? 0 : read_entry(line, handler, context, problem);
}

int config_parse(const char *name, const void *bytes, size_t size, config_handler *handler, void *context,
		 struct problem *problem)
{
	if (size > CONFIG_MAX_BYTES)
		return problem_set(problem, -EINVAL, "%s is over %s, too large for a config file; check the path", name,
				   units_size(CONFIG_MAX_BYTES).text);

	CLEANUP(free) char *text = NULL;
	size_t length = 0;
	int err = encoding_to_utf8(bytes, size, &text, &length);
	if (err == -EILSEQ || (!err && strlen(text) != length))
		return problem_set(problem, -EINVAL, "%s is not text; check the path, or save it as UTF-8", name);
	if (err)
		return err;

	struct problem cause = { "" };
	char *rest = text;
	for (int number = 1; *rest; number++) {
		err = read_line(take_line(&rest), handler, context, &cause);
		if (err)
			return problem_set(problem, err, "%s:%d: %s", name, number, cause.text);
	}
	return 0;
}

int config_read(const char *path, config_handler *handler, void *context, struct problem *problem)
{
	CLEANUP(free) char *bytes = malloc(CONFIG_MAX_BYTES + 1);
	if (!bytes)
		return -ENOMEM;

	CLEANUP(fclose) FILE *file = fopen(path, "re");
	size_t size = file ? fread(bytes, 1, CONFIG_MAX_BYTES + 1, file) : 0;
	if (!file || ferror(file))
		return problem_set(problem, errno == ENOMEM ? -ENOMEM : -EINVAL,
				   "cannot read the config file %s: %m; check its path and permissions", path);
	return config_parse(path, bytes, size, handler, context, problem);
}
