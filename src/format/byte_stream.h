/* Where a reader's bytes come from: a stdio stream, with gzip undone and UTF-16 turned into UTF-8. */
#pragma once

#include <stdio.h>

#include "base/log.h"
#include "base/units.h"

/* Limits on any input. Real profiles pack by 5 to 100 times; the ratio is only judged past the trial size. */
#define INPUT_MAX_UNPACKED_BYTES (2 * GIB)
#define INPUT_MAX_PACKING_RATIO 400
#define INPUT_PACKING_TRIAL_BYTES (128 * MIB)
#define INPUT_MAX_WIDE_TEXT_BYTES (512 * MIB)
#define INPUT_MAX_DEPTH 100000

struct byte_stream;

/* The stream stays the caller's. */
int byte_stream_new(FILE *stream, struct byte_stream **ret, struct problem *problem);
void byte_stream_free(struct byte_stream *input);
DEFINE_CLEANUP(struct byte_stream *, byte_stream_free)

struct byte_view {
	const char *bytes;
	size_t size;
};

/* What has not been consumed: at least `wanted` bytes, unless the input ends first. Valid until the next peek. */
int byte_stream_peek(struct byte_stream *input, size_t wanted, struct byte_view *ret, struct problem *problem);
/* All of it, or -EFBIG with a problem that names the limit and the format. */
int byte_stream_peek_all(struct byte_stream *input, size_t max_bytes, const char *format_name, struct byte_view *ret,
			 struct problem *problem);
void byte_stream_consume(struct byte_stream *input, size_t size);
