#include "helper/elf/ranges.h"

#include <stdbool.h>
#include <stdlib.h>

void ranges_release(struct ranges *ranges)
{
	free(ranges->list.items);
	*ranges = (struct ranges){ 0 };
}

int ranges_reserve(struct ranges *ranges, size_t count)
{
	if (!count)
		return 0;
	ranges->list.items = reallocarray(NULL, count, sizeof(struct range));
	ranges->list.capacity = ranges->list.items ? count : 0;
	return ranges->list.items ? 0 : -ENOMEM;
}

int ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
	if (end <= start || end - start > UINT32_MAX)
		return 0;
	if (ranges->list.count >= UINT32_MAX)
		return -ENOMEM;
	return ARRAY_PUSH(ranges->list, (struct range){ .start = start, .size = end - start, .value = value });
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->value < b->value) - (a->value > b->value);
}

/* The first range that holds the address, going outwards from the one at position, counted from 1. */
static const struct range *search_outwards(const struct ranges *ranges, size_t position, uint64_t address)
{
	while (position) {
		const struct range *range = &ranges->list.items[position - 1];
		if (address - range->start < range->size)
			return range;
		position = range->enclosing;
	}
	return NULL;
}

void ranges_sort(struct ranges *ranges)
{
	struct range *items = ranges->list.items;
	if (!items)
		return;

	qsort(items, ranges->list.count, sizeof(*items), compare_ranges);
	for (size_t i = 0; i < ranges->list.count; i++) {
		const struct range *enclosing = search_outwards(ranges, i, items[i].start);
		items[i].enclosing = enclosing ? enclosing - items + 1 : 0;
	}
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	size_t low = 0;
	size_t high = ranges->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ranges->list.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return search_outwards(ranges, low, address);
}

const struct range *ranges_find_next(const struct ranges *ranges, const struct range *range, uint64_t address)
{
	return search_outwards(ranges, range->enclosing, address);
}
