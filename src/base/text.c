#include "base/text.h"

#include <string.h>

#define LAST_CODE_POINT 0x10ffff
#define FIRST_SURROGATE 0xd800
#define LAST_SURROGATE 0xdfff
#define UTF8_PAYLOAD_BITS 6
#define UTF8_PAYLOAD_MASK 0x3f
#define UTF8_CONTINUATION 0x80
#define DELETE 0x7f
#define LAST_C1_CONTROL 0x9f
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

size_t text_decode_utf8(const char *text, size_t size, uint32_t *ret_code_point)
{
	static const uint32_t shortest_form[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (size == 0)
		return 0;
	if (bytes[0] < 0x80) {
		*ret_code_point = bytes[0];
		return 1;
	}

	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
		return 0;

	uint32_t code_point = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code_point = code_point << 6 | (bytes[i] & 0x3f);
	}
	if (code_point < shortest_form[length] || code_point > LAST_CODE_POINT ||
	    (code_point >= FIRST_SURROGATE && code_point <= LAST_SURROGATE))
		return 0;

	*ret_code_point = code_point;
	return length;
}

char *text_encode_utf8(char *out, uint32_t code_point)
{
	static const struct {
		uint32_t last;
		uint8_t lead;
	} lengths[] = { { 0x7f, 0 }, { 0x7ff, 0xc0 }, { 0xffff, 0xe0 }, { LAST_CODE_POINT, 0xf0 } };

	if (!code_point || code_point > LAST_CODE_POINT ||
	    (code_point >= FIRST_SURROGATE && code_point <= LAST_SURROGATE))
		code_point = '?';

	size_t more = 0;
	while (code_point > lengths[more].last)
		more++;

	*out++ = (char)(lengths[more].lead | code_point >> more * UTF8_PAYLOAD_BITS);
	while (more--)
		*out++ = (char)(UTF8_CONTINUATION | (code_point >> more * UTF8_PAYLOAD_BITS & UTF8_PAYLOAD_MASK));
	return out;
}

static bool is_printable(uint32_t code_point)
{
	return code_point >= ' ' && (code_point < DELETE || code_point > LAST_C1_CONTROL) &&
	       code_point != LINE_SEPARATOR && code_point != PARAGRAPH_SEPARATOR;
}

void text_make_printable(char *text)
{
	const char *end = text + strlen(text);
	char *out = text;

	while ((unsigned char)*out >= ' ' && (unsigned char)*out < DELETE)
		out++;
	for (const char *in = out; in < end;) {
		uint32_t code_point = 0;
		size_t length = text_decode_utf8(in, end - in, &code_point);
		if (length && is_printable(code_point)) {
			while (length--)
				*out++ = *in++;
		} else {
			*out++ = '?';
			in += length ? length : 1;
		}
	}
	*out = '\0';
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

void text_write_quoted(const char *text, FILE *stream)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

	if (text[0] && !text[strspn(text, plain)]) {
		fputs(text, stream);
		return;
	}
	fputc('\'', stream);
	for (; *text; text++)
		fputs(*text == '\'' ? "'\\''" : (char[]){ *text, '\0' }, stream);
	fputc('\'', stream);
}
