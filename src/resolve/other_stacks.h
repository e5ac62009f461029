/* Gives the unwinder the stacks that a thread's callers may be on, besides the one that the thread is on. */
#pragma once

#include "abi/records.h"
#include "target/io.h"
#include "unwind/unwind.h"

#define OTHER_STACKS_MAX_COUNT 8

/* For one record. A zeroed one is empty. */
struct other_stacks {
	struct unwind_stack stacks[OTHER_STACKS_MAX_COUNT];
	uint8_t *buffers[OTHER_STACKS_MAX_COUNT];
};

void other_stacks_release_cleanup(struct other_stacks *others);

/* input->stack has all the bytes that came with the record. This takes BPF's copies of other stacks out of it. */
void other_stacks_split(struct other_stacks *others, const struct stack_record *record, struct unwind_input *input);

/* The stacks of a thread that is still asleep do not change, so what a walk lacked can be read now. Returns whether
 * the walk should be tried again. It may block. */
bool other_stacks_read(struct other_stacks *others, struct target_io *io, const struct stack_record *record,
		       uint64_t wanted_address, struct unwind_input *input);
