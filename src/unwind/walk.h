/* What the walk over a copy and the walk over a chain have in common: adding a frame, once it has shown itself sound.
 */
#pragma once

#include "machine/machine.h"
#include "unwind/unwind.h"

/* Where an enum unwind_end is returned: the walk is not over. */
#define WALK_ON UNWIND_END_COUNT

struct walk {
	const struct unwind_input *input;
	struct unwind_result *result;
	const struct machine *machine;

	/* Of the newest frame. The rule is NULL for JIT code, and does not outlive the next call on an object. */
	const struct rule *rule;
	bool at_return;
	bool frame_pointer_is_promised; /* only for generated code */
	uint64_t floor;                 /* its stack pointer, or where that is unknown, the least that it can be */
};

/* Adds the leaf. */
enum unwind_end walk_begin(struct walk *walk, const struct unwind_input *input, uint64_t pc,
			   struct unwind_result *result);

/* flags are those of the rule that led to pc. */
enum unwind_end walk_add_caller(struct walk *walk, uint64_t pc, unsigned flags);

static inline struct unwind_frame *walk_frame(const struct walk *walk)
{
	return &walk->result->frames[walk->result->count - 1];
}

/* Code from a JIT has no rules. See unwind/generated.h. */
static inline bool walk_in_generated_code(const struct walk *walk)
{
	return !walk->rule || walk->rule->kind == RULE_GENERATED;
}

/* Goes on with the kernel's chain, in which `next` is the index of the newest frame's return address. */
enum unwind_end walk_chain(struct walk *walk, size_t next);

void walk_finish(struct walk *walk, enum unwind_end end);
