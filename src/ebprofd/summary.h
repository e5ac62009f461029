/* What is said on stderr about the windows: warnings as they arise, and an account of the whole run at its end. */
#pragma once

#include "analysis/time_use.h"
#include "options/options.h"
#include "store/window.h"

struct kind_summary {
	struct description description;
	uint64_t total;
	uint64_t lost;
	uint64_t stacks;
	/* The kernel's count of CPU time, and how much the samples of the same windows stand for. */
	uint64_t kernel_cpu_ns;
	uint64_t accounted_cpu_ns;
	/* Of --alloc's programs, to the target. */
	uint64_t probe_hits;
	uint64_t probe_cost_ns;
	double whole_weight;
	double named_weight;
	/* Flat; NULL unless stacks are shown. Time is explained instead. */
	struct profile *profile;
};

/* A zeroed one is empty. */
struct summary {
	bool shows_stacks;
	uint64_t windows;
	struct kind_summary kinds[KIND_COUNT];
	/* NULL unless stacks are shown and some kind measures time. */
	struct time_use *time_use;
	/* Whether it has forgotten the first windows. */
	bool is_latter_part;
	struct notes notes_told;
	/* Each file with much unnamed code, and what would help. */
	struct notes unnamed;
};

void summary_release(struct summary *summary);

/* Warns of each note, unless it has done so already. */
void summary_tell(struct summary *summary, const struct notes *notes);

void summary_add(struct summary *summary, const struct window *window);
void summary_print(const struct summary *summary, const struct options *options);
