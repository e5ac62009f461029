/* Puts a deep stack's copy together again. A zeroed one is empty. */
#pragma once

#include "base/array.h"
#include "kernel/records.h"
#include "unwind/unwind.h"

struct partial_stack {
	uint32_t tid;
	uint64_t time_ns;
	size_t part_count;
	/* The parts begin one part's length in, which leaves room for the bytes that the record brings. */
	ARRAY(uint8_t) bytes;
};

struct stack_parts {
	/* At most one for each program that is running, and those whose record did not fit in the ring. */
	ARRAY(struct partial_stack) partial;
};

void stack_parts_release(struct stack_parts *parts);
void stack_parts_add(struct stack_parts *parts, const struct stack_part_record *part);

/* As much of the record's copy as has come. If that was in parts, *ret_joined gets memory for the caller to free. */
struct unwind_stack stack_parts_join(struct stack_parts *parts, const struct stack_view *view, void **ret_joined);

void stack_parts_prune(struct stack_parts *parts, uint64_t before_ns);
