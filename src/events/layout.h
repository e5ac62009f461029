/* What the writer and the reader of an events file agree on. docs/files.md describes each column. */
#pragma once

#include "base/reader.h"
#include "base/units.h"

#define LEB_BITS 7
#define LEB_MORE 0x80
#define LEB_SIGN 0x40
#define SHORT_LEB_BYTES 3

#define BLOCK_MAGIC "EBPEVENT"
#define BLOCK_MAGIC_BYTES (sizeof(BLOCK_MAGIC) - 1)
#define BLOCK_VERSION 1

/* Limits on one block. The daemon's budget keeps it far below them. */
#define BLOCK_MAX_UNPACKED_BYTES (128 * MIB)
#define BLOCK_MAX_ITEMS (UINT32_C(1) << 22)
/* The depths of all its contexts together. */
#define BLOCK_MAX_FRAMES (UINT64_C(1) << 26)

/* Like values lie together, since that packs best. Each column is compressed by itself, so that a reader unpacks only
 * those that it needs. */
enum column {
	COLUMN_COVERAGE,
	COLUMN_STRINGS,
	COLUMN_FRAMES,
	COLUMN_LABELS,
	COLUMN_THREADS,
	COLUMN_CONTEXTS,
	COLUMN_CALLS,
	COLUMN_SPAN_KINDS,
	COLUMN_SPAN_GAPS,
	COLUMN_SPAN_LENGTHS,
	COLUMN_SPAN_QUEUES,
	COLUMN_SPAN_WEIGHTS,
	COLUMN_SAMPLE_GAPS,
	COLUMN_SAMPLE_CONTEXTS,
	COLUMN_COUNT,
};

/* The first number of a span. Above these bits and the type are the event's flags. */
enum {
	SPAN_TYPE_MASK = 3,
	/* Its queued context, or its waker, is not that of the last span with the same context, and follows. */
	SPAN_NEW_QUEUED = 1 << 2,
	SPAN_NEW_WAKER = 1 << 3,
	SPAN_FLAGS_SHIFT = 4,
};

/* What the last span of a context had. Zeroes stand for none, as the contexts are counted from 1 here. */
struct span_habits {
	uint32_t queued;
	uint32_t waker;
};

static inline uint64_t expected_queued_weight(uint64_t weight, uint64_t blocked_us, uint64_t queued_us)
{
	unsigned __int128 length_us = (unsigned __int128)blocked_us + queued_us;
	return length_us ? (uint64_t)((unsigned __int128)weight * queued_us / length_us) : 0;
}

/* As reader_uleb128() or reader_sleb128(), and faster for the short numbers that an hour has tens of millions of. */
static inline uint64_t reader_short_leb128(struct reader *reader, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned i = 0; reader_left(reader) >= SHORT_LEB_BYTES && i < SHORT_LEB_BYTES; i++) {
		uint64_t byte = reader->bytes[reader->position + i];
		value |= (byte & (LEB_MORE - 1)) << LEB_BITS * i;
		if (byte & LEB_MORE)
			continue;
		reader->position += i + 1;
		return is_signed && (byte & LEB_SIGN) ? value | UINT64_MAX << LEB_BITS * (i + 1) : value;
	}
	return is_signed ? (uint64_t)reader_sleb128(reader) : reader_uleb128(reader);
}
