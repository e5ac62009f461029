/* Reads what a window knows of how threads spent their time. */
#pragma once

#include "analysis/time_use.h"
#include "store/store.h"

/* Adds the window's profiles that measure time, or with a `chosen` kind only what goes with that one. A window with
 * none adds nothing. The filter must want activities. Errors are those of store_read_profile(). */
int store_read_time_use(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind chosen,
			const struct profile_filter *filter, struct time_use *into, struct problem *problem);
