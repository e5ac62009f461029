/* Makes one thinned window from a run of stored ones. */
#pragma once

#include "store/store.h"
#include "store/thinning/fold.h"
#include "store/window.h"

struct thinning_level {
	/* The longest window, in whose multiples the day is divided. */
	uint64_t span_ns;
	struct fold_limits limits;
	/* How many of the longest stalls are kept of the events. */
	size_t stalls;
};

struct group {
	const struct store *store;
	/* In order, with no other window between them. */
	store_stems stems;
	/* Of them all as one. */
	struct metadata *metadata;
};

void group_release_cleanup(struct group *group);

/* Adds the next window, or returns -EXDEV if it does not follow on or measure alike, or fails as
 * store_read_metadata() does. */
int group_extend(struct group *group, uint64_t stem);

/* `number` is the level's. If a window cannot be read, *ret_culprit is its stem. */
int group_thin(const struct group *group, const struct thinning_level *level, unsigned number, struct window *ret,
	       uint64_t *ret_culprit);
