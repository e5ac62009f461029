/* The waits of tasks that have no thread while they wait, such as goroutines. A runtime finds them by polling. */
#pragma once

#include "runtime/runtimes.h"

/* Tasks that were last seen waiting at one place. */
struct runtime_wait {
	/* As in struct unwind_frame, the leaf first. */
	const uint64_t *addresses;
	size_t depth;
	enum unwind_end end;
	/* The runtime's own word for the wait, as a frame: "[chan receive]". */
	const char *state;
	bool is_runnable;
	/* May be empty. */
	const char *object;
	enum socket_role socket;
	uint64_t tasks;
	/* How many of them were seen to begin their wait since the last visit. Most short waits are not seen. */
	uint64_t new_waits;
};

typedef void runtime_wait_visitor(const struct runtime_wait *wait, void *context);

/* It never blocks, and may be called at any time. False if the process's tasks have not been polled. With no visitor,
 * it only tells that. */
bool runtimes_visit_waits(struct runtimes *runtimes, const struct process *process, runtime_wait_visitor *visit,
			  void *context);
