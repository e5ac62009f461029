/* Where a writer's bytes go: a stdio stream (a file, or memory), plain or through gzip. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/cleanup.h"

struct sink;

/* The stream stays the caller's. */
int sink_new(FILE *stream, bool gzip, struct sink **ret);
void sink_free(struct sink *sink);
DEFINE_CLEANUP(struct sink *, sink_free)

/* The first error is kept for sink_finish(), and later writes do nothing. */
void sink_write(struct sink *sink, const void *bytes, size_t size);

/* Ends the gzip stream and flushes. Returns 0, or the first error, such as -ENOSPC. */
int sink_finish(struct sink *sink);
