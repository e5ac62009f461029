/* Ranges of addresses that may nest or overlap, each with a value. Add them all, sort once, then find.
 * A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct range {
	uint64_t start;
	uint32_t size;
	uint32_t enclosing; /* counted from 1: the nearest earlier range that reaches past this one's start */
	uint64_t value;
};

struct ranges {
	ARRAY(struct range) list;
};

void ranges_release(struct ranges *ranges);

/* Makes room for exactly so many in an empty one. */
int ranges_reserve(struct ranges *ranges, size_t count);

/* A range that is empty, wraps around or spans more than 4 GiB is no code, and is left out. */
int ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value);

void ranges_sort(struct ranges *ranges);

/* Those that hold the address: the latest start first, and of equal starts the lowest value. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);
const struct range *ranges_find_next(const struct ranges *ranges, const struct range *range, uint64_t address);

static inline size_t ranges_bytes(const struct ranges *ranges)
{
	return ranges->list.capacity * sizeof(struct range);
}
