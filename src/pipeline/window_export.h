/* Makes a closed, named window into profiles and delivers it. The work is done without the turn, so the next window's
 * records are not held up by it. */
#pragma once

#include "alloc/allocators.h"
#include "cgroup/cgroup.h"
#include "pipeline/record_queue.h"
#include "store/window.h"

struct window_exporter {
	struct job job;

	/* Set by the owner, who zeroes the rest. */
	struct turn *turn;
	struct resolver *resolver;
	const struct record_queue *queue;
	/* NULL without --alloc. */
	struct allocators *allocators;
	struct cgroups *cgroups;
	void (*deliver)(struct window *window, void *context);
	void *context;

	/* The window in hand. */
	struct window_weights *weights;
	const struct map_dump *dump;
	struct window window;
	size_t *open_jobs;

	/* As they stood at the last window. */
	uint64_t cpu_ns;
	uint64_t allocator_probes;
	uint64_t gaps;
	uint64_t timeouts;
	uint64_t given_up;
};

/* Takes the weights and the metadata, without which the window is thrown away. *open_jobs counts it until it is done.
 */
void window_exporter_start(struct window_exporter *exporter, struct window_weights *weights,
			   const struct map_dump *dump, struct metadata *metadata, size_t *open_jobs);
