/* A process's memory, made of a fuzzer's input. Addresses wrap around, so that nearly every pointer leads somewhere. */
#pragma once

#include <string.h>

#include "base/cleanup.h"
#include "target/reader.h"

#define WRAPPED_MAX_READ_BYTES 1024
/* After these, reads fail until the count is set again. Or every search would run to its limit, which is slow. */
#define WRAPPED_READS 100

struct wrapped_memory {
	struct target_reader reader;
	const uint8_t *bytes;
	size_t size;
	size_t reads_left;
};

static inline bool wrapped_read(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct wrapped_memory *memory = (struct wrapped_memory *)reader;
	if (!memory->reads_left || size > WRAPPED_MAX_READ_BYTES || address % UINT8_MAX == 1)
		return false;

	memory->reads_left--;
	for (size_t done = 0, at = address % memory->size; done < size; done += memory->size - at, at = 0)
		memcpy((uint8_t *)ret + done, memory->bytes + at, MIN(size - done, memory->size - at));
	return true;
}

/* size must not be 0. */
static inline struct wrapped_memory wrapped_memory_of(const uint8_t *bytes, size_t size)
{
	return (struct wrapped_memory){ { .read = wrapped_read }, bytes, size, WRAPPED_READS };
}
