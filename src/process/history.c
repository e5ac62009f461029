#include "process/history.h"

#include <string.h>

#include "base/cleanup.h"

#define MAX_VERSIONS 4096

static void drop_oldest(struct mapping_pool *pool, struct history *history, size_t count)
{
	struct history_version *versions = history->versions.items;
	if (!count)
		return;

	for (size_t i = 0; i < count; i++)
		mapping_tree_drop(pool, versions[i].tree);
	history->versions.count -= count;
	memmove(versions, versions + count, history->versions.count * sizeof(*versions));
	if (!history->versions.count) {
		pool->bytes -= history->versions.capacity * sizeof(*versions);
		history->versions.capacity = 0;
		free(TAKE(history->versions.items));
	}
}

void history_clear(struct mapping_pool *pool, struct history *history)
{
	drop_oldest(pool, history, history->versions.count);
	mapping_tree_drop(pool, TAKE(history->present));
}

/* The index of the first version that lasted beyond the time. */
static size_t version_at(const struct history *history, uint64_t time_ns)
{
	size_t low = 0, high = history->versions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (history->versions.items[middle].until_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static struct mapping *find_if_there(const struct mapping_tree *tree, uint64_t address, uint64_t time_ns)
{
	struct mapping *mapping = mapping_tree_find(tree, address);
	return mapping && mapping->from_ns <= time_ns ? mapping : NULL;
}

struct mapping *history_find(const struct history *history, uint64_t address, uint64_t time_ns)
{
	struct mapping *mapping = find_if_there(history->present, address, time_ns);
	if (mapping)
		return mapping;

	size_t index = version_at(history, time_ns);
	return index < history->versions.count ? find_if_there(history->versions.items[index].tree, address, time_ns)
					       : NULL;
}

struct mapping *history_first_in(const struct history *history, uint64_t start, uint64_t end)
{
	struct mapping *mapping = start < end ? mapping_tree_next(history->present, start) : NULL;
	return mapping && mapping->start < end ? mapping : NULL;
}

/* After this no version lasts beyond the time, and the last one holds what was there just before it. */
static void end_version(struct mapping_pool *pool, struct history *history, uint64_t time_ns)
{
	size_t index = time_ns ? version_at(history, time_ns - 1) : 0;

	if (index < history->versions.count) {
		while (history->versions.count > index + 1)
			mapping_tree_drop(pool, history->versions.items[--history->versions.count].tree);
		history->versions.items[index].until_ns = time_ns;
		return;
	}

	if (history->versions.count >= MAX_VERSIONS)
		drop_oldest(pool, history, MAX_VERSIONS / 2);
	size_t capacity = history->versions.capacity;
	if (!ARRAY_PUSH(history->versions, (struct history_version){ time_ns, history->present }))
		mapping_tree_share(history->present);
	pool->bytes += (history->versions.capacity - capacity) * sizeof(struct history_version);
}

static int insert_part(struct mapping_pool *pool, struct history *history, const struct mapping *mapping,
		       uint64_t start, uint64_t end)
{
	if (start >= end)
		return 0;

	struct mapping *part = mapping_pool_copy(pool, mapping, start, end);
	if (!part)
		return -ENOMEM;
	int err = mapping_tree_insert(pool, &history->present, part);
	mapping_pool_unref(pool, part);
	return err;
}

int history_remove(struct mapping_pool *pool, struct history *history, uint64_t start, uint64_t end, uint64_t time_ns)
{
	for (struct mapping *old; (old = history_first_in(history, start, end));) {
		if (old->path[0])
			history->changed_ns = MAX(history->changed_ns, time_ns);
		end_version(pool, history, time_ns);

		/* A mapping that is removed is only retired, and can still be read. */
		if (mapping_tree_remove(pool, &history->present, old) ||
		    insert_part(pool, history, old, old->start, start) ||
		    insert_part(pool, history, old, end, old->end)) {
			history_clear(pool, history);
			history->changed_ns = MAX(history->changed_ns, time_ns);
			return -ENOMEM;
		}
	}
	return 0;
}

int history_fill(struct mapping_pool *pool, struct history *history, const struct mapping *mapping)
{
	for (uint64_t start = mapping->start; start < mapping->end;) {
		const struct mapping *next = history_first_in(history, start, mapping->end);
		int err = insert_part(pool, history, mapping, start, next ? next->start : mapping->end);
		if (err)
			return err;
		start = next ? next->end : mapping->end;
	}
	return 0;
}

void history_prune(struct mapping_pool *pool, struct history *history, uint64_t before_ns)
{
	drop_oldest(pool, history, before_ns ? version_at(history, before_ns - 1) : 0);
}
