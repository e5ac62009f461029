/* What a thread's elapsed time depended on. The path is walked backwards from its end: while a thread ran, the time is
 * its own; where it waited, the path goes over to the thread that ended the wait; at its birth, to its parent. */
#pragma once

#include "analysis/activity/verdict.h"
#include "events/events.h"

struct path_step {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t thread;
	/* That of the wait; for running, that of the stack with the most samples, or else one that has its labels. */
	uint32_t context;
	/* ACTIVITY_NONE for time of which nothing is known. */
	enum activity activity;
	bool has_stack;
};

struct critical_path {
	const struct events *events;
	uint32_t thread;
	uint64_t start_ns;
	uint64_t end_ns;
	/* In order of time. Each starts where the one before ends. */
	ARRAY(struct path_step) steps;
	/* Time in waits that another thread may have ended, had wakers been recorded. */
	uint64_t unfollowed_ns;
};

/* The thread with this TID; for 0, that of the latest target. NO_THREAD if it has no events. */
uint32_t critical_path_thread(const struct events *events, uint32_t tid);

/* The path over the thread's life, as far as it lies in the range, in which 0 leaves that end open.
 * The events must be finished and unfiltered. `path` starts zeroed; release it in any case. */
int critical_path_find(struct critical_path *path, const struct events *events, uint32_t thread, uint64_t since_ns,
		       uint64_t until_ns);
void critical_path_release_cleanup(struct critical_path *path);
