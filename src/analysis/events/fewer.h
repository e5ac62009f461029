/* Makes do with fewer events, in the way that the daemon does with short waits: whatever stands for less than a step
 * is kept by chance, in proportion to its weight, and then stands for a whole step. So longer waits all stay, and each
 * thread's time stays right on average. */
#pragma once

#include "events/events.h"

struct event_limit {
	/* About the most events to keep. */
	size_t count;
	/* It starts at 0, and stays so while none have to go. */
	uint64_t step_ns;
};

/* Keeps memory bounded while windows are read: it suits event_selection.after_window, with the limit as context. */
int event_limit_hold(struct events *events, void *context, struct problem *problem);

/* The events must be finished, and are so afterwards. */
int event_limit_finish(struct event_limit *limit, struct events *events);
