/* Copying events from one set to another: to sum windows, to filter, and to thin. */
#pragma once

#include "events/events.h"
#include "profile/merge.h"

/* Changes the labels of a wall profile's samples, as activity_overrule() does. */
typedef int events_relabeler(struct profile *profile, const struct profile_filter *filter);

/* Adds the coverage of `from`, and those of its events that the filter keeps by their labels and frames. Its range of
 * time is not applied, and wakers are never left out. A wait of which only the time on the run queue is kept begins at
 * its wake-up. `filter` and `relabel` may be NULL. Call events_finish() after the last merge. */
int events_merge(struct events *into, const struct events *from, const struct profile_filter *filter,
		 events_relabeler *relabel);

/* Removes all but the `count` longest stalls and runs, as events_stall_of() measures them. Returns the length from
 * which on all are still there, or -ENOMEM. Call events_finish() after it. */
int64_t events_keep_longest(struct events *events, size_t count);
