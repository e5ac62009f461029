#include "resolve/other_stacks.h"

#include "base/cleanup.h"
#include "base/units.h"
#include "target/memory.h"

#define READ_BYTES (64 * KIB)
/* Saved registers lie below the return address. */
#define READ_BELOW_BYTES KIB

void other_stacks_release_cleanup(struct other_stacks *others)
{
	for (size_t i = 0; i < LENGTH(others->buffers); i++)
		free(others->buffers[i]);
}

void other_stacks_split(struct other_stacks *others, const struct stack_record *record, struct unwind_input *input)
{
	size_t all_bytes = input->stack.size;

	input->other_stacks = others->stacks;
	input->other_stack_count = MIN(record->other_stack_count, MAX_OTHER_STACKS);

	/* Parts that were lost leave the later copies short or empty. */
	for (size_t i = 0; i < input->other_stack_count; i++) {
		const struct other_stack *copy = &record->other_stacks[i];
		size_t offset = MIN(copy->offset, all_bytes);
		others->stacks[i] = (struct unwind_stack){ copy->address, (const uint8_t *)input->stack.bytes + offset,
							   MIN(copy->size, all_bytes - offset) };
		input->stack.size = MIN(input->stack.size, offset);
	}
}

bool other_stacks_read(struct other_stacks *others, struct target_io *io, const struct stack_record *record,
		       uint64_t wanted_address, struct unwind_input *input)
{
	struct memory_span span = { record->origin.tid, wanted_address - READ_BELOW_BYTES, READ_BYTES };
	size_t index = input->other_stack_count;

	if (!wanted_address || record->origin.source != SOURCE_LISTED || index == OTHER_STACKS_MAX_COUNT ||
	    memory_read(io, record->origin.pid, &span, 1, &others->buffers[index]))
		return false;
	others->stacks[index] = (struct unwind_stack){ span.address, others->buffers[index], span.size };
	input->other_stack_count++;
	return true;
}
