/* Where a reader's bytes come from: a stdio stream, with gzip undone and UTF-16 turned into UTF-8. */
#pragma once

#include <stdio.h>

#include "base/log.h"
#include "base/units.h"

/* Limits on any input. Real profiles pack by 5 to 100 times; the ratio is only judged past the trial size. */
#define SOURCE_MAX_UNPACKED_BYTES (2 * GIB)
#define SOURCE_MAX_PACKING_RATIO 400
#define SOURCE_PACKING_TRIAL_BYTES (128 * MIB)
#define SOURCE_MAX_DEPTH 100000

struct source;

/* The stream stays the caller's. */
int source_new(FILE *stream, struct source **ret, struct problem *problem);
void source_free(struct source *source);
DEFINE_CLEANUP(struct source *, source_free)

struct source_view {
	const char *bytes;
	size_t size;
};

/* What has not been consumed: at least `wanted` bytes, unless the input ends first. Valid until the next peek. */
int source_peek(struct source *source, size_t wanted, struct source_view *ret, struct problem *problem);
void source_consume(struct source *source, size_t size);
