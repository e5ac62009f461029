#include "render/picture/markup.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "web/assets.h"

#define FIRST_WIDE_CHARACTER 0x1100
#define ASCII_DELETE 0x7f
/* The two characters that UTF-8 allows and XML does not, and the byte with which both start. */
#define NONCHARACTER_FIRST 0xfffe
#define NONCHARACTER_LAST 0xffff
#define NONCHARACTER_LEAD "\xef"
#define SHORTEST_CUT_TEXT 3
#define JSON_PIECE_BYTES MIB

static bool is_noncharacter(uint32_t code_point)
{
	return code_point == NONCHARACTER_FIRST || code_point == NONCHARACTER_LAST;
}

/* A byte that is not UTF-8 reads as '?'. */
static size_t next_character(const char *text, size_t size, uint32_t *ret_code_point)
{
	size_t length = text_decode_utf8(text, size, ret_code_point);
	if (length)
		return length;
	*ret_code_point = '?';
	return 1;
}

static const char *replacement(uint32_t code_point)
{
	switch (code_point) {
	case '<':
		return "&lt;";
	case '>':
		return "&gt;";
	case '&':
		return "&amp;";
	case '"':
		return "&quot;";
	case '?':
	case ASCII_DELETE:
		return "?";
	default:
		return code_point < ' ' || is_noncharacter(code_point) ? "?" : NULL;
	}
}

static size_t columns_of(uint32_t code_point)
{
	return code_point >= FIRST_WIDE_CHARACTER ? 2 : 1;
}

static void write_columns(FILE *stream, const char *text, size_t columns)
{
	for (const char *end = text + strlen(text); text < end;) {
		uint32_t code_point;
		size_t length = next_character(text, end - text, &code_point);
		if (columns_of(code_point) > columns)
			return;

		const char *safe = replacement(code_point);
		fwrite_unlocked(safe ? safe : text, 1, safe ? strlen(safe) : length, stream);
		columns -= columns_of(code_point);
		text += length;
	}
}

void markup_write_text(FILE *stream, const char *text)
{
	write_columns(stream, text, SIZE_MAX);
}

size_t markup_columns(const char *text)
{
	size_t columns = 0;

	for (const char *end = text + strlen(text); text < end;) {
		uint32_t code_point;
		text += next_character(text, end - text, &code_point);
		columns += columns_of(code_point);
	}
	return columns;
}

void markup_write_fitted(FILE *stream, const char *text, size_t columns)
{
	if (markup_columns(text) <= columns) {
		markup_write_text(stream, text);
	} else if (columns >= SHORTEST_CUT_TEXT) {
		write_columns(stream, text, columns - 1);
		fputs("…", stream);
	}
}

void markup_json_write_plain(struct markup_json *json, const char *text, size_t size)
{
	if (json->divider && json->undivided_bytes >= JSON_PIECE_BYTES) {
		fputs(json->divider, json->stream);
		json->undivided_bytes = 0;
	}
	fwrite_unlocked(text, 1, size, json->stream);
	json->undivided_bytes += size;
}

static void write_escaping(struct markup_json *json, const char *text, const char *suspects)
{
	while (*text) {
		size_t plain = strcspn(text, suspects);
		markup_json_write_plain(json, text, plain);
		text += plain;
		if (!*text)
			return;

		/* Every suspect is a character below U+10000, so one escape holds it. */
		char escape[sizeof("\\uffff")];
		uint32_t code_point;
		text += next_character(text, strnlen(text, sizeof(code_point)), &code_point);
		snprintf(escape, sizeof(escape), "\\u%04x", (uint16_t)code_point);
		markup_json_write_plain(json, escape, sizeof(escape) - 1);
	}
}

void markup_json_write_characters(struct markup_json *json, const char *text)
{
	write_escaping(json, text, "\"\\<>&" NONCHARACTER_LEAD);
}

int markup_json_write_members(struct markup_json *json, const json_t *object)
{
	/* Not json_dumps(), which drops a key without a word when it runs out of memory. */
	size_t size = json_dumpb(object, NULL, 0, JSON_COMPACT | JSON_EMBED);
	CLEANUP(free) char *text = size ? calloc(size + 1, 1) : NULL;
	if (!text || json_dumpb(object, text, size, JSON_COMPACT | JSON_EMBED) != size)
		return -ENOMEM;

	write_escaping(json, text, "<>&" NONCHARACTER_LEAD);
	return 0;
}

void markup_begin_page(FILE *stream, const char *title)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; connect-src 'self'\">\n"
	      "<link rel=\"icon\" href=\"data:,\">\n<title>",
	      stream);
	markup_write_text(stream, title);
	fprintf(stream,
		"</title>\n<style>\n%s</style>\n</head>\n<body>\n"
		"<noscript><p>This page needs JavaScript. A flame graph written as SVG does not.</p></noscript>\n"
		"<script type=\"application/json\" class=\"data\">",
		assets_page_style);
}

void markup_end_page(FILE *stream, const unsigned char *script)
{
	fprintf(stream, "</script>\n<script type=\"module\">\n%s</script>\n</body>\n</html>\n", script);
}

int markup_finish(FILE *stream)
{
	if (fflush(stream) == 0 && !ferror(stream))
		return 0;
	return errno ? -errno : -EIO;
}
