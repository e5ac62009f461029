/* Holds the cost of recording to its budgets by sampling less. A stack then stands for more, so weights stay unbiased.
 */
#pragma once

#include "options/plan.h"
#include "pipeline/overhead.h"
#include "pipeline/pipeline.h"

struct governor {
	const struct options *options;
	const struct plan *plan;
	volatile struct controls *controls;

	struct tally tally;
	uint64_t tally_ns;
	/* How many times fewer stacks are taken than was asked for; 1 when within budget. */
	double memory_thinning;
	struct overhead overhead;
	struct spending spent;
	uint64_t budgets_checked_ns;
	bool has_filled_window;

	/* In the current window. */
	uint64_t largest_steps[SOURCE_WEIGHTED];
	bool was_over_memory;
	bool has_passed_memory;
};

void governor_init(struct governor *governor, const struct options *options, const struct plan *plan,
		   struct programs *programs);

/* Call it a few times a second. Returns whether memory is short, so that the window should end early. */
bool governor_tick(struct governor *governor, struct programs *programs, struct pipeline *pipeline);

/* The window has used up its share of memory. If it may not end yet, fewer stacks are taken. */
void governor_note_full_window(struct governor *governor, bool may_end);

/* The largest steps of the window that has just ended. */
void governor_take_steps(struct governor *governor, uint64_t ret_steps[SOURCE_WEIGHTED]);

/* Says what was done in that window to keep the budgets, and which were not kept. */
void governor_end_window(struct governor *governor, struct pipeline *pipeline, const struct map_dump *dump,
			 struct notes *into);
