/* Tells the splicer about a stack's native frames. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/script/splice.h"
#include "unwind/cursor.h"

static inline bool object_symbol_holds(const struct object_symbol *function, uint64_t address)
{
	return address - function->address < function->size;
}

/* Returns how many of the frames are the evaluator's, or -ENOMEM. */
int script_describe_native(struct splice *splice, const struct runtime_stack *stack,
			   bool (*is_evaluator)(const struct unwind_frame *frame, const void *context),
			   const void *context);

/* Whether a word from the stack is an address just after a call, in some file. */
bool script_is_return(const struct unwind_input *input, const struct machine *machine, uint64_t word);
