/* Reads the events that lie beside a directory's windows. Safe from any thread. */
#pragma once

#include "events/file.h"
#include "store/store.h"

struct event_selection {
	/* Its range of time is added to the query's. Its labels and patterns choose events as they do samples, and
	 * frames are hidden; nothing is flattened or grouped. May be NULL. */
	const struct profile_filter *filter;
	struct event_query query;
	/* The range only chooses the windows, and their events outside it are taken too. */
	bool takes_whole_windows;
	/* Also reads the windows of the next five minutes, for the ends of what was still going on in the range. */
	bool finds_ends;
	/* If not 0, only about this many of the longest stalls and runs are wanted, which is much faster. */
	size_t longest;
	/* Called after each window, if set. A result other than 0 ends the reading and is returned. */
	int (*after_window)(struct events *so_far, void *context, struct problem *problem);
	void *context;
};

/* Adds the events of the windows in the range. Each window adds its coverage, also one that has no events, or whose
 * events are damaged; the latter gets a warning. Errors are those of store_visit().
 * Call events_finish() after the last directory. */
int store_read_events(const struct store *store, const struct event_selection *selection, struct events *into,
		      struct problem *problem);

/* The finished events from which one window's profile of that kind was summed, for events/excerpt.h.
 * -ENODATA if it has none, or if they are damaged, which gets a warning. */
int store_read_events_of(const struct store *store, uint64_t stem, enum kind kind, struct events **ret);

/* Cuts a window's profile down to a range, exactly. Returns 1 if it did; 0 if the range needs no cut or the window's
 * events do not allow it, and the profile is then as it was; or -ENOMEM. */
int store_cut_exactly(const struct store *store, uint64_t stem, struct profile *profile, uint64_t since_ns,
		      uint64_t until_ns);

/* The bytes of one window's file. -ENODATA if it has none; -EBADMSG if it is no file that the daemon wrote. */
int store_read_event_file(const struct store *store, uint64_t stem, struct event_file *ret, struct problem *problem);
