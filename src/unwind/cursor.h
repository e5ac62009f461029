/* The registers of one frame, and how a rule turns them into its caller's. */
#pragma once

#include "machine/machine.h"
#include "unwind/unwind.h"

struct cursor {
	const struct machine *machine;
	const struct unwind_stack *stack;
	const struct unwind_stack *others;
	size_t other_count;
	uint64_t *first_miss;       /* optional: if it is 0, a load that fails leaves its address there */
	struct unwind_reads *reads; /* optional */
	uint64_t values[RULE_CFA + 1];
	uint64_t known; /* a bit for each of the values */
};

/* Why a value cannot be had. */
enum fault {
	FAULT_NONE,
	FAULT_PAST_COPY,
	FAULT_BELOW_COPY,
	FAULT_UNKNOWN_REGISTER,
	FAULT_EXPRESSION,
};

void cursor_init(struct cursor *cursor, const struct machine *machine, const struct unwind_registers *registers,
		 const struct unwind_stack *stack);

static inline bool cursor_knows(const struct cursor *cursor, unsigned number)
{
	return number <= RULE_CFA && cursor->known >> number & 1;
}

/* 0 if it is unknown. */
static inline uint64_t cursor_value(const struct cursor *cursor, unsigned number)
{
	return cursor_knows(cursor, number) ? cursor->values[number] : 0;
}

static inline void cursor_set(struct cursor *cursor, unsigned number, uint64_t value)
{
	cursor->values[number] = cursor->machine->word_bytes == sizeof(uint32_t) ? (uint32_t)value : value;
	cursor->known |= UINT64_C(1) << number;
}

static inline void cursor_forget(struct cursor *cursor, unsigned number)
{
	cursor->known &= ~(UINT64_C(1) << number);
}

/* The copy that has this address, or that ends just before it. NULL if there is none. */
const struct unwind_stack *cursor_find_stack(const struct cursor *cursor, uint64_t address);

enum fault cursor_load(const struct cursor *cursor, uint64_t address, size_t size, uint64_t *ret);

/* 0 if it was not copied. */
uint64_t cursor_word(const struct cursor *cursor, uint64_t address);

/* The same, for a saved frame pointer. Code may keep anything in that register, and unless it points into the stack
 * the walk does not depend on it. */
uint64_t cursor_saved_frame_pointer(const struct cursor *cursor, uint64_t address);

/* For a walk that depends on more than the words that it loads. */
static inline void cursor_give_up_reads(const struct cursor *cursor)
{
	if (cursor->reads)
		cursor->reads->is_incomplete = true;
}

static inline bool unwind_stack_has(const struct unwind_stack *stack, uint64_t address)
{
	return address - stack->start <= stack->size;
}

/* Where a step found what it found. Each is 0 if that was not on the stack. */
struct slots {
	uint64_t cfa;
	uint64_t return_address;
	uint64_t frame_pointer;
};

/* Applies a rule of steps. On a fault the registers are as they were, and the slots are filled as far as it got. */
enum fault cursor_step(struct cursor *cursor, const struct rule *rule, struct slots *ret_slots);
