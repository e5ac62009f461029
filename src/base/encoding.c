#include "base/encoding.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define FIRST_HIGH_SURROGATE 0xd800
#define FIRST_LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 10
#define FIRST_PAIRED_CODE 0x10000
#define LAST_CODE 0x10ffff

/* The first match counts: the mark of UTF-32LE begins with that of UTF-16LE, and the last row matches anything. */
static const struct encoding {
	const char *mark;
	size_t mark_size;
	/* 0 for UTF-8. */
	size_t unit_bytes;
	bool is_big_endian;
} encodings[] = {
	{ "\xff\xfe\0\0", 4, 4, false }, { "\0\0\xfe\xff", 4, 4, true },      { "\xff\xfe", 2, 2, false },
	{ "\xfe\xff", 2, 2, true },      { ENCODING_UTF8_MARK, 3, 0, false }, { "", 0, 0, false },
};

static const struct encoding *find_encoding(const void *bytes, size_t size)
{
	const struct encoding *encoding = encodings;

	while (encoding->mark_size &&
	       (size < encoding->mark_size || memcmp(bytes, encoding->mark, encoding->mark_size) != 0))
		encoding++;
	return encoding;
}

bool encoding_is_wide(const void *bytes, size_t size)
{
	return find_encoding(bytes, size)->unit_bytes;
}

static uint32_t unit_at(const struct encoding *encoding, const uint8_t *bytes)
{
	uint32_t unit = 0;

	for (size_t i = 0; i < encoding->unit_bytes; i++)
		unit = unit << CHAR_BIT | bytes[encoding->is_big_endian ? i : encoding->unit_bytes - 1 - i];
	return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return unit >> SURROGATE_BITS == first >> SURROGATE_BITS;
}

/* Not iconv(), which loads modules and so does not work in a static program. Returns the end of the text, or NULL. */
static char *narrow(const struct encoding *encoding, const uint8_t *bytes, size_t size, char *end)
{
	size_t step = encoding->unit_bytes;

	if (size % step)
		return NULL;
	for (size_t at = 0; at < size; at += step) {
		uint32_t code = unit_at(encoding, bytes + at);
		uint32_t next = step == sizeof(uint16_t) && at + step < size ? unit_at(encoding, bytes + at + step) : 0;

		if (is_surrogate(code, FIRST_HIGH_SURROGATE) && is_surrogate(next, FIRST_LOW_SURROGATE)) {
			code = FIRST_PAIRED_CODE + ((code - FIRST_HIGH_SURROGATE) << SURROGATE_BITS) + next -
			       FIRST_LOW_SURROGATE;
			at += step;
		}
		if (code > LAST_CODE || is_surrogate(code, FIRST_HIGH_SURROGATE) ||
		    is_surrogate(code, FIRST_LOW_SURROGATE))
			return NULL;
		/* Callers tell a binary file by its NULs. */
		if (code)
			end = text_encode_utf8(end, code);
		else
			*end++ = '\0';
	}
	return end;
}

int encoding_to_utf8(const void *bytes, size_t size, char **ret_text, size_t *ret_length)
{
	const struct encoding *encoding = find_encoding(bytes, size);
	const uint8_t *next = (const uint8_t *)bytes + encoding->mark_size;
	size_t left = size - encoding->mark_size;
	/* Two bytes of UTF-16 become at most three of UTF-8. */
	size_t room = left + left / 2;
	CLEANUP(free) char *text = malloc(room + 1);
	char *end = text;

	if (!text)
		return -ENOMEM;
	if (encoding->unit_bytes)
		end = narrow(encoding, next, left, text);
	else if (left)
		end = mempcpy(text, next, left);
	if (!end)
		return -EILSEQ;
	*end = '\0';
	*ret_length = end - text;
	*ret_text = TAKE(text);
	return 0;
}
