/* Where a reader's bytes come from: a stdio stream, with gzip undone. */
#pragma once

#include <stdio.h>

#include "base/log.h"
#include "base/units.h"

/* Limits on any input. */
#define SOURCE_MAX_UNPACKED_BYTES (4 * (uint64_t)GIB)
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
