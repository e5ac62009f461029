/* Owns the mappings of all processes and one copy of each path, and counts the memory of the trees that hold them.
 *
 * A mapping that no tree holds any more is not freed at once but retired, as a lookup may still be using it. */
#pragma once

#include "base/table.h"
#include "process/mapping.h"

/* What malloc() adds to a small block, on average. */
#define MALLOC_OVERHEAD_BYTES 16

struct mapping_pool {
	/* The hash of a path to its struct pooled_path *. */
	struct table paths;
	/* Oldest first. */
	struct pooled_mapping *first_retired;
	struct pooled_mapping *last_retired;
	/* Allocated ahead by the trees. */
	struct mapping_tree *spare_nodes;
	size_t spare_count;

	/* The latest time that is known to have come. The owner advances it. */
	uint64_t now_ns;
	/* All that is allocated, and the part of it that is retired mappings. */
	size_t bytes;
	size_t retired_bytes;
};

void mapping_pool_init(struct mapping_pool *pool);
/* Every tree must have been dropped, and the spare nodes freed. */
void mapping_pool_release(struct mapping_pool *pool);

/* A copy of the part of `mapping` from start to end, with one reference. NULL without memory. */
struct mapping *mapping_pool_copy(struct mapping_pool *pool, const struct mapping *mapping, uint64_t start,
				  uint64_t end);

struct mapping *mapping_pool_ref(struct mapping *mapping);
void mapping_pool_unref(struct mapping_pool *pool, struct mapping *mapping);

/* Frees the mappings that were retired before the given time. */
void mapping_pool_collect(struct mapping_pool *pool, uint64_t before_ns);
