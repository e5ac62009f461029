/* Reads what windows know of how threads spent their time. */
#pragma once

#include "analysis/time_use.h"
#include "store/store.h"

#define TIME_READER_MAX_THREADS 8

struct time_selection {
	/* With a kind, only what goes with that one is read. */
	enum kind kind;
	/* It must want activities. */
	const struct profile_filter *filter;
	/* So many windows are read at once. */
	size_t threads;
	/* Called when a window has been added, in their order. A result other than 0 ends the reading. */
	int (*after_window)(const struct metadata *metadata, void *context, struct problem *problem);
	void *context;
};

/* Adds the profiles that measure time, from each window in the filter's range. Errors are those of store_visit(). */
int store_read_time_use(const struct store *store, const struct time_selection *selection, struct time_use *into,
			struct problem *problem);
