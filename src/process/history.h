/* A process's executable mappings over time, so that a sample is read against the code that was mapped when it was
 * taken. A zeroed one is empty.
 *
 * Before a mapping is replaced, the whole tree is kept as a version, which costs only the few nodes that then differ.
 * A history may lack mappings, but never holds a wrong one: dropping any mapping or version only loses names. */
#pragma once

#include "process/mapping_tree.h"

struct history_version {
	uint64_t until_ns;
	struct mapping_tree *tree;
};

struct history {
	struct mapping_tree *present;
	/* Oldest first. */
	ARRAY(struct history_version) versions;
	/* When file-backed code was last replaced; 0 for never. */
	uint64_t changed_ns;
};

/* Forgets everything but changed_ns. The history can be used again. */
void history_clear(struct mapping_pool *pool, struct history *history);

/* NULL if nothing is known to have been there. */
struct mapping *history_find(const struct history *history, uint64_t address, uint64_t time_ns);

/* The first current mapping that overlaps the range, or NULL. */
struct mapping *history_first_in(const struct history *history, uint64_t start, uint64_t end);

/* Ends all that is in the range at the given time, which may be in the past. Without memory, it clears the history and
 * returns -ENOMEM. */
int history_remove(struct mapping_pool *pool, struct history *history, uint64_t start, uint64_t end, uint64_t time_ns);

/* Adds the parts of the mapping where nothing is now. */
int history_fill(struct mapping_pool *pool, struct history *history, const struct mapping *mapping);

/* Forgets what was replaced before the given time. */
void history_prune(struct mapping_pool *pool, struct history *history, uint64_t before_ns);
