/* Threads that unwind a backlog of stacks side by side. The holder of the turn lends them its right to read the
 * daemon's state, works beside them and waits until they are done, so nothing changes under them. */
#pragma once

#include "resolve/early_unwind.h"

struct unwinding {
	struct stack_view view;
	const struct unwind_stack *stack;
	/* Gets what early_unwind_make() gives. */
	struct early_unwind **result;
};

struct unwinders;

/* `count` includes the caller. The others start when they are first needed. */
int unwinders_new(const struct resolver *resolver, size_t count, struct unwinders **ret);
void unwinders_free(struct unwinders *unwinders);

void unwinders_run(struct unwinders *unwinders, const struct unwinding *work, size_t count);
