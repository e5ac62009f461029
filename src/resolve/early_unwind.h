/* A copied stack, unwound ahead of its turn from what is cached already. This changes nothing and never blocks, so
 * several threads can do it at once while the objects are frozen. */
#pragma once

#include "resolve/resolver.h"

/* The frames of a whole, native stack, the leaf first. */
struct early_unwind {
	const struct process *process;
	/* process_code_changed_ns() at the time: reading /proc may yet show that a library had gone. */
	uint64_t code_changed_ns;
	size_t count;
	struct unwind_frame frames[];
};

/* NULL where the stack needs more: a file, a rule, a runtime's help or another stack. The caller frees it. It points to
 * mappings and objects, so a job that was queued before this call must stay unfinished for as long as it is used. */
struct early_unwind *early_unwind_make(const struct resolver *resolver, const struct stack_view *view,
				       const struct unwind_stack *stack, struct unwind_result *scratch);

size_t early_unwind_bytes(const struct early_unwind *early);

/* False if there is none, or it no longer holds for that process. */
bool early_unwind_use(const struct early_unwind *early, const struct resolver *resolver, const struct process *process,
		      struct unwind_result *ret);

struct unwind_registers unwind_registers_of(const struct stack_record *record);
