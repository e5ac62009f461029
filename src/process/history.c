#include "process/history.h"

#include <string.h>

#include "base/cleanup.h"

#define MAX_MAPPINGS 65536
#define MAX_REPLACED 4096

void mappings_release(mapping_list *mappings)
{
	ARRAY_FOREACH(mapping, *mappings)
		free(mapping->path);
	free(mappings->items);
	*mappings = (mapping_list){ 0 };
}

void history_release(struct history *history)
{
	mappings_release(&history->current);
	mappings_release(&history->replaced);
}

/* The index of the first current mapping that ends above the address. */
static size_t first_above(const struct history *history, uint64_t address)
{
	size_t low = 0, high = history->current.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (history->current.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Inserts the part of `mapping` from start to end, where nothing is. */
static int insert_part(struct history *history, const struct mapping *mapping, uint64_t start, uint64_t end)
{
	if (start >= end)
		return 0;
	if (history->current.count >= MAX_MAPPINGS)
		return -E2BIG;

	struct mapping part = *mapping;
	part.offset += start - mapping->start;
	part.start = start;
	part.end = end;
	part.until_ns = FOREVER;
	part.path = strdup(mapping->path);
	if (!part.path || ARRAY_RESERVE(history->current, 1)) {
		free(part.path);
		return -ENOMEM;
	}

	size_t index = first_above(history, start);
	struct mapping *slot = &history->current.items[index];
	memmove(slot + 1, slot, (history->current.count++ - index) * sizeof(*slot));
	*slot = part;
	return 0;
}

static int replace(struct history *history, size_t index, const struct mapping *newer)
{
	struct mapping old = history->current.items[index];

	memmove(&history->current.items[index], &history->current.items[index + 1],
		(--history->current.count - index) * sizeof(old));
	int below = insert_part(history, &old, old.start, MIN(newer->start, old.end));
	int above = insert_part(history, &old, MAX(newer->end, old.start), old.end);

	if (old.path[0] || newer->path[0])
		history->changed_ns = newer->from_ns;
	if (history->replaced.count >= MAX_REPLACED)
		history_prune(history, history->replaced.items[MAX_REPLACED / 2].until_ns + 1);
	old.until_ns = newer->from_ns;
	if (ARRAY_PUSH(history->replaced, old)) {
		free(old.path);
		return -ENOMEM;
	}
	return below ? below : above;
}

/* A JIT compiler turns the same pages executable again and again. */
static bool adds_nothing(const struct history *history, const struct mapping *mapping)
{
	size_t index = first_above(history, mapping->start);
	if (mapping->path[0] || index == history->current.count)
		return false;

	const struct mapping *known = &history->current.items[index];
	return !known->path[0] && known->start <= mapping->start && known->end >= mapping->end;
}

int history_add(struct history *history, const struct mapping *mapping)
{
	int err = 0;

	if (adds_nothing(history, mapping))
		return 0;
	for (;;) {
		size_t index = first_above(history, mapping->start);
		if (index == history->current.count || history->current.items[index].start >= mapping->end)
			break;
		int failed = replace(history, index, mapping);
		err = err ? err : failed;
	}

	int failed = insert_part(history, mapping, mapping->start, mapping->end);
	return err ? err : failed;
}

int history_add_older(struct history *history, const struct mapping *mapping)
{
	for (uint64_t start = mapping->start; start < mapping->end;) {
		size_t index = first_above(history, start);
		uint64_t gap_end = mapping->end, next = mapping->end;
		if (index < history->current.count) {
			gap_end = MIN(gap_end, history->current.items[index].start);
			next = history->current.items[index].end;
		}
		int err = insert_part(history, mapping, start, gap_end);
		if (err)
			return err;
		start = next;
	}
	return 0;
}

static bool covers(const struct mapping *mapping, uint64_t address, uint64_t time_ns)
{
	return mapping->start <= address && address < mapping->end && mapping->from_ns <= time_ns &&
	       time_ns < mapping->until_ns;
}

struct mapping *history_find(struct history *history, uint64_t address, uint64_t time_ns)
{
	size_t index = first_above(history, address);

	/* Whatever was replaced lies under something current. */
	if (index == history->current.count || history->current.items[index].start > address)
		return NULL;
	if (covers(&history->current.items[index], address, time_ns))
		return &history->current.items[index];
	for (size_t i = history->replaced.count; i-- > 0;)
		if (covers(&history->replaced.items[i], address, time_ns))
			return &history->replaced.items[i];
	return NULL;
}

void history_prune(struct history *history, uint64_t before_ns)
{
	size_t kept = 0;

	ARRAY_FOREACH(mapping, history->replaced) {
		if (mapping->until_ns < before_ns)
			free(mapping->path);
		else
			history->replaced.items[kept++] = *mapping;
	}
	history->replaced.count = kept;
}
