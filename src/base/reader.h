/* The one bounds-checked reader for binary input, little-endian. A read past the end gives zero and sets `failed`,
 * which stays set, so a caller may read a whole record and check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
	const uint8_t *bytes;
	size_t size;
	size_t position;
	bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
	return (struct reader){ .bytes = bytes, .size = size };
}

static inline size_t reader_left(const struct reader *reader)
{
	return reader->size - reader->position;
}

bool reader_seek(struct reader *reader, uint64_t position);

/* NULL if fewer than size bytes are left. */
const void *reader_bytes(struct reader *reader, uint64_t size);

/* NULL if no NUL ends it. */
const char *reader_string(struct reader *reader);

/* size is 1 to 8 bytes. */
uint64_t reader_unsigned(struct reader *reader, size_t size);
int64_t reader_signed(struct reader *reader, size_t size);

uint64_t reader_uleb128(struct reader *reader);
int64_t reader_sleb128(struct reader *reader);
