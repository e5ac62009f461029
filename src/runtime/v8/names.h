/* The names of JavaScript frames. */
#pragma once

#include "runtime/v8/heap.h"

/* Adds a function of the record. With a place in its optimized code, also what was inlined there. Returns as
 * runtime_stack_add_key(). */
int v8_names_add(struct runtime_stack *stack, struct runtime_instance *instance, const struct unwind_frame *native,
		 const struct v8_record *record, const struct v8_function *function, const struct v8_place *place);

int v8_names_add_regexp(struct runtime_stack *stack, struct runtime_instance *instance,
			const struct unwind_frame *native);

/* For runtime_ops.name. */
void v8_names_find(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
		   struct runtime_namer *namer);
