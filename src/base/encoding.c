#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#include "base/cleanup.h"

#define BATCH 1024
#define SURROGATE_BITS 10
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define FIRST_OF_PAIRS 0x10000
#define LAST_CHARACTER 0x10ffff

/* The first match counts: the mark of UTF-32LE begins with that of UTF-16LE, and the last row matches anything. */
static const struct encoding {
	const char *mark;
	size_t mark_size;
	/* A wide encoding's mark is one unit. */
	bool is_wide, is_big_endian;
} encodings[] = {
	{ "\xff\xfe\0\0", 4, true, false }, { "\0\0\xfe\xff", 4, true, true },       { "\xff\xfe", 2, true, false },
	{ "\xfe\xff", 2, true, true },      { ENCODING_UTF8_MARK, 3, false, false }, { "", 0, false, false },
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
	return find_encoding(bytes, size)->is_wide;
}

static uint32_t take_unit(const struct encoding *encoding, const uint8_t **next)
{
	uint32_t unit = 0;

	for (size_t i = 0; i < encoding->mark_size; i++)
		unit = unit << CHAR_BIT | (*next)[encoding->is_big_endian ? i : encoding->mark_size - 1 - i];
	*next += encoding->mark_size;
	return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
	return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

static wchar_t take_character(const struct encoding *encoding, const uint8_t **next, const uint8_t *last)
{
	uint32_t unit = take_unit(encoding, next);

	if (encoding->mark_size == sizeof(uint16_t) && is_surrogate(unit, HIGH_SURROGATE) && *next < last) {
		uint32_t low = take_unit(encoding, next);
		if (is_surrogate(low, LOW_SURROGATE))
			return (wchar_t)(FIRST_OF_PAIRS + ((unit - HIGH_SURROGATE) << SURROGATE_BITS) + low -
					 LOW_SURROGATE);
	}
	/* iconv refuses half a pair, and would take a number past the last character. */
	return (wchar_t)(unit > LAST_CHARACTER ? HIGH_SURROGATE : unit);
}

/* iconv reads UTF-16 and UTF-32 through modules, which a static program cannot load. WCHAR_T is built in. */
static int convert(const struct encoding *encoding, const uint8_t *next, size_t size, char **end, size_t room)
{
	const uint8_t *last = next + size;
	size_t left = size % encoding->mark_size;
	iconv_t converter = iconv_open("UTF-8", "WCHAR_T");

	if ((intptr_t)converter == -1)
		return errno == ENOMEM ? -ENOMEM : -EILSEQ;
	while (!left && next < last) {
		wchar_t characters[BATCH], *character = characters;
		while (character < characters + BATCH && next < last)
			*character++ = take_character(encoding, &next, last);
		left = (character - characters) * sizeof(*character);
		iconv(converter, &(char *){ (char *)characters }, &left, end, &room);
	}
	iconv_close(converter);
	return left ? -EILSEQ : 0;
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
	if (encoding->is_wide) {
		int err = convert(encoding, next, left, &end, room);
		if (err)
			return err;
	} else if (left) {
		end = mempcpy(text, next, left);
	}
	*end = '\0';
	*ret_length = end - text;
	*ret_text = TAKE(text);
	return 0;
}
