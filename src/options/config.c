#include "options/config.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <ini.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_KEY_BYTES 64

struct parser {
	char *rest;
	char *line;
	int line_number;
	config_handler *handler;
	void *context;
	int err;
	struct problem cause;
};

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

/* inih cuts a line at 200 bytes and at a ';' inside quotes, and takes an indented line to continue the last one.
 * So it is given each line without its indent, and on_entry() takes the value from the whole line. */
static char *next_line(char *buffer, int size, void *stream)
{
	struct parser *parser = stream;
	if (parser->err || !*parser->rest)
		return NULL;

	char *line = parser->rest, *end = line + strcspn(line, "\r\n");
	parser->rest = end + (text_starts_with(end, "\r\n") ? 2 : *end ? 1 : 0);
	*end = '\0';
	/* Files joined with cat have a mark at each seam. */
	if (text_starts_with(line, UTF8_BOM))
		line += strlen(UTF8_BOM);
	parser->line = trim(line);
	parser->line_number++;

	size_t key_length = strcspn(parser->line, "=:#;");
	if (!*parser->line || is_comment(parser->line) || *parser->line == '[')
		snprintf(buffer, size, "%.*s\n", size - (int)sizeof("\n\n"), parser->line);
	else
		snprintf(buffer, size, "%.*s=\n", (int)MIN(key_length, MAX_KEY_BYTES), parser->line);
	return buffer;
}

static int handle_entry(struct parser *parser, const char *name)
{
	char spelling[MAX_KEY_BYTES + 1];
	snprintf(spelling, sizeof(spelling), "%s", name);
	char *key = clean_value(spelling + strspn(spelling, "-"));

	char *separator = parser->line + strcspn(parser->line, "=:#;");
	bool has_value = *separator == '=' || *separator == ':';
	const char *value = has_value ? clean_value(separator + 1) : NULL;
	if (!key || (has_value && !value))
		return problem_set(&parser->cause, -EINVAL,
				   "the quotes do not pair up; put one pair around the whole value");
	if (!has_value && strpbrk(key, " \t"))
		return problem_set(&parser->cause, -EINVAL,
				   "'%s' has no =; write key = value, or start a comment with #", key);

	for (char *letter = key; *letter; letter++)
		*letter = (char)(*letter == '_' || *letter == ' ' ? '-' : tolower((unsigned char)*letter));
	return parser->handler(parser->context, key, value, &parser->cause);
}

static int on_entry(void *user, UNUSED const char *section, const char *name, UNUSED const char *value)
{
	struct parser *parser = user;
	parser->err = handle_entry(parser, name);
	return !parser->err;
}

static const char *utf16_encoding(const unsigned char *bytes, size_t size)
{
	if (size < 2)
		return NULL;
	if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]))
		return "UTF-16LE";
	if (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]))
		return "UTF-16BE";
	return NULL;
}

/* -EILSEQ if the bytes are not text. */
static int to_utf8(const void *bytes, size_t size, char **ret)
{
	size_t room = 2 * size;
	CLEANUP(free) char *text = calloc(room + 1, 1);
	if (!text)
		return -ENOMEM;

	char *end = text;
	const char *encoding = utf16_encoding(bytes, size);
	if (encoding) {
		iconv_t converter = iconv_open("UTF-8", encoding);
		if ((intptr_t)converter == -1)
			return -EILSEQ;
		char *input = (char *)bytes;
		iconv(converter, &input, &size, &end, &room);
		iconv_close(converter);
		if (size)
			return -EILSEQ;
	} else {
		end = mempcpy(text, bytes, size);
	}
	if (text + strlen(text) != end)
		return -EILSEQ;

	*ret = TAKE(text);
	return 0;
}

int config_parse(const char *name, const void *bytes, size_t size, config_handler *handler, void *context,
		 struct problem *problem)
{
	if (size > CONFIG_MAX_BYTES)
		return problem_set(problem, -EINVAL, "%s is over %s, too large for a config file; check the path", name,
				   units_size(CONFIG_MAX_BYTES).text);

	CLEANUP(free) char *text = NULL;
	int err = to_utf8(bytes, size, &text);
	if (err == -EILSEQ)
		return problem_set(problem, -EINVAL, "%s is not text; check the path, or save it as UTF-8", name);
	if (err)
		return err;

	struct parser parser = { .rest = text, .handler = handler, .context = context };
	int bad_line = ini_parse_stream(next_line, &parser, on_entry, &parser);
	if (bad_line < 0)
		return -ENOMEM;
	if (parser.err)
		return problem_set(problem, parser.err, "%s:%d: %s", name, parser.line_number, parser.cause.text);
	if (bad_line)
		return problem_set(problem, -EINVAL,
				   "%s:%d: this line is not understood; write key = value or [section]", name,
				   bad_line);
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
