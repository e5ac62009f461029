/* Untouched memory for the workloads that fault. */
#pragma once

#include <sys/mman.h>

#include "workload.h"

#define MIB (1L << 20)
#define HUGE_PAGE (2 * MIB)

INLINE volatile char *reserve(long size, int advice)
{
	char *memory = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	memory += -(uintptr_t)memory % HUGE_PAGE;
	madvise(memory, size, advice);
	return memory;
}
