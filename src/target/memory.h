/* Reads a target's memory. */
#pragma once

#include <stddef.h>

#include "target/io.h"

struct memory_span {
	uint32_t tid;
	uint64_t address;
	size_t size;
};

/* The spans, all of one process, end to end in a buffer that the caller frees. Unreadable pages are zeroes. */
int memory_read(struct target_io *io, uint32_t pid, const struct memory_span *spans, size_t count, uint8_t **ret);

/* On the calling thread, which must be a worker. Returns how many bytes could be read; the rest are zeroes. */
size_t memory_read_blocking(const struct memory_span *span, void *buffer);
