/* Keeps --max-overhead. All the daemon's CPU time counts. What fewer stacks would save is told apart from what they
 * would not, so that a profile is never thinned to nothing for a cost that lies elsewhere. It does no I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/notes.h"

/* Totals since the start. */
struct spending {
	uint64_t time_ns;
	/* Of the daemon and its helper. */
	uint64_t cpu_ns;
	uint64_t stacks;
	/* Those of them that came at the largest step, which cannot be thinned further. */
	uint64_t unthinnable_stacks;
	/* Forks, execs, mappings and exits. */
	uint64_t changes;
	/* Threads that were listed at the ends of windows. */
	uint64_t listed_threads;
};

struct overhead {
	double max_percent;
	/* How many times fewer stacks should be taken than was asked for; 1 when within budget. */
	double thinning;

	double stack_cost_ns;
	/* What was spent past the budget, and is made up for in the next seconds. */
	double debt_ns;
	struct spending last;
	struct spending window_start;
	bool has_thinned;
};

struct overhead overhead_of(double max_percent);

/* Call it about twice a second. The first call only sets the start. */
void overhead_steer(struct overhead *overhead, const struct spending *now);

/* Says what was done in the window that ends now, or that the budget was not kept, and why. */
void overhead_end_window(struct overhead *overhead, const struct spending *now, struct notes *into);
