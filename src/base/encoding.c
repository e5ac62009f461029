#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

/* A static program cannot load iconv's modules. Of those that are built in, UCS-2 is UTF-16 without its pairs. */
#ifdef STATIC_BUILD
#define WIDE_16 "UCS-2"
#define WIDE_32 "UCS-4"
#else
#define WIDE_16 "UTF-16"
#define WIDE_32 "UTF-32"
#endif

/* The first match counts: the mark of UTF-32LE begins with that of UTF-16LE, and the last row matches anything. */
static const struct encoding {
	const char *mark;
	size_t mark_size;
	/* For iconv; NULL for UTF-8. */
	const char *name;
} encodings[] = {
	{ "\xff\xfe\0\0", 4, WIDE_32 "LE" }, { "\0\0\xfe\xff", 4, WIDE_32 "BE" }, { "\xff\xfe", 2, WIDE_16 "LE" },
	{ "\xfe\xff", 2, WIDE_16 "BE" },     { ENCODING_UTF8_MARK, 3, NULL },     { "", 0, NULL },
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
	return find_encoding(bytes, size)->name;
}

int encoding_to_utf8(const void *bytes, size_t size, char **ret_text, size_t *ret_length)
{
	const struct encoding *encoding = find_encoding(bytes, size);
	char *next = (char *)bytes + encoding->mark_size;
	size_t left = size - encoding->mark_size;
	/* Two bytes of UTF-16 become at most three of UTF-8. */
	size_t room = left + left / 2;
	CLEANUP(free) char *text = malloc(room + 1);
	char *end = text;

	if (!text)
		return -ENOMEM;
	if (encoding->name) {
		iconv_t converter = iconv_open("UTF-8", encoding->name);
		if ((intptr_t)converter == -1)
			return errno == ENOMEM ? -ENOMEM : -EILSEQ;
		iconv(converter, &next, &left, &end, &room);
		iconv_close(converter);
		if (left)
			return -EILSEQ;
	} else if (left) {
		end = mempcpy(text, next, left);
	}
	*end = '\0';
	*ret_length = end - text;
	*ret_text = TAKE(text);
	return 0;
}
