#include "base/reader.h"

#include <string.h>

#define LEB_BITS 7
#define LEB_MORE 0x80
#define LEB_SIGN 0x40

bool reader_seek(struct reader *reader, uint64_t position)
{
	if (position > reader->size)
		reader->failed = true;
	else
		reader->position = position;
	return !reader->failed;
}

const void *reader_bytes(struct reader *reader, uint64_t size)
{
	if (reader->failed || !reader->bytes || size > reader_left(reader)) {
		reader->failed = true;
		return NULL;
	}

	const void *bytes = reader->bytes + reader->position;
	reader->position += size;
	return bytes;
}

const char *reader_string(struct reader *reader)
{
	const char *start = reader_bytes(reader, 0);
	return start ? reader_bytes(reader, strnlen(start, reader_left(reader)) + 1) : NULL;
}

uint64_t reader_unsigned(struct reader *reader, size_t size)
{
	uint64_t value = 0;

	if (size == 0 || size > sizeof(value))
		reader->failed = true;
	const void *bytes = reader_bytes(reader, size);
	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

int64_t reader_signed(struct reader *reader, size_t size)
{
	uint64_t value = reader_unsigned(reader, size);
	if (reader->failed)
		return 0;

	uint64_t sign = UINT64_C(1) << (size * 8 - 1);
	return (int64_t)((value ^ sign) - sign);
}

static uint64_t read_leb128(struct reader *reader, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += LEB_BITS) {
		uint64_t byte = reader_unsigned(reader, 1);
		value |= (byte & (LEB_MORE - 1)) << shift;
		if (byte & LEB_MORE)
			continue;
		if (is_signed && (byte & LEB_SIGN) && shift + LEB_BITS < 64)
			value |= UINT64_MAX << (shift + LEB_BITS);
		return reader->failed ? 0 : value;
	}
	reader->failed = true;
	return 0;
}

uint64_t reader_uleb128(struct reader *reader)
{
	return read_leb128(reader, false);
}

int64_t reader_sleb128(struct reader *reader)
{
	return (int64_t)read_leb128(reader, true);
}
