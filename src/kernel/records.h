/* Records in memory, one after another, each at a multiple of eight bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/records.h"

struct stack_view {
	const struct stack_record *record;
	const uint64_t *kernel;
	const uint64_t *chain;
	const void *runtime;
	const uint8_t *stack;
	/* NULL if it has none. Only the filled part of the text is there. */
	const struct details *details;
	/* Optional: its user stack, if that has been unwound already. */
	const struct early_unwind *early;
};

static inline size_t record_aligned(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

static inline struct stack_view stack_view_of(const struct stack_record *record)
{
	struct stack_view view = { .record = record, .kernel = (const uint64_t *)(record + 1) };

	view.chain = view.kernel + record->kernel_frames;
	view.runtime = view.chain + record->chain_frames;
	view.stack = (const uint8_t *)view.runtime + record->runtime_bytes;
	if (record->details_bytes)
		view.details = (const void *)(view.kernel + record_aligned(view.stack + record->stack_bytes -
									   (const uint8_t *)view.kernel) /
								    sizeof(uint64_t));
	return view;
}

static inline size_t stack_record_bytes(const struct stack_record *record)
{
	struct stack_view view = stack_view_of(record);
	const uint8_t *end =
		view.details ? (const uint8_t *)view.details + record->details_bytes : view.stack + record->stack_bytes;

	return end - (const uint8_t *)record;
}
