/* Learns which other stacks a process's callers are on, so that BPF can copy them with later samples. */
#pragma once

#include "abi/records.h"
#include "unwind/frames.h"

/* A zeroed one wants nothing. */
struct stack_lessons {
	struct wanted_stacks wanted;
	/* When each was last needed. What is not needed for a while is dropped, since copies cost the target time. */
	uint64_t own_stack_used_ns;
	uint64_t range_used_ns[MAX_WANTED_RANGES];
};

/* Takes in how a record's copies were unwound. Returns whether lessons->wanted has changed. */
bool stack_lessons_learn(struct stack_lessons *lessons, const struct stack_record *record,
			 const struct unwind_result *result);
