/* A stdio stream into memory, with a bound. glibc's open_memstream() has none, and when it cannot grow it drops bytes
 * without an error from ferror(), fflush() or fclose(). */
#pragma once

#include <stdio.h>

#include "base/array.h"

/* It must not move while it is open. */
struct memory_stream {
	FILE *file;
	ARRAY(char) bytes;
	size_t max_bytes;
	int error;
};

int memory_stream_open(struct memory_stream *stream, size_t max_bytes);

/* Returns 0 if `bytes` has all that was written, with a NUL after it; else -ENOMEM, or -E2BIG past the bound. */
int memory_stream_close(struct memory_stream *stream);

void memory_stream_release(struct memory_stream *stream);

static inline void memory_stream_release_cleanup(struct memory_stream *stream)
{
	memory_stream_release(stream);
}
