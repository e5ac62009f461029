#include "runtime/erlang/leaf.h"

#include <string.h>

#include "machine/machine.h"

/* How a subtraction from rsp begins, as sub or as lea. */
static const uint8_t x86_starts[][3] = {
	{ 0x48, 0x83, 0xec },
	{ 0x48, 0x81, 0xec },
	{ 0x48, 0x8d, 0x64 },
	{ 0x48, 0x8d, 0xa4 },
};

#define ARM_BYTES 4
#define ARM_POP_LINK 0xf840869e /* ldr x30, [x20], 8 */
#define ARM_AMOUNT_SHIFT 10
#define ARM_AMOUNT_MASK (0xfffU << ARM_AMOUNT_SHIFT)
#define ARM_MAKE_ROOM 0xd1000294 /* sub x20, x20, amount */
#define ARM_FREE_ROOM 0x91000294 /* add x20, x20, amount */

/* If the instruction sets rsp, its effect; else NULL. */
static const struct effect *move_of_stack(const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].value == machine_of_host()->sp &&
		    instruction->effects[i].kind != EFFECT_STORE)
			return &instruction->effects[i];
	return NULL;
}

/* The words that the first instruction makes room for, if the rest leads straight to the end and leaves them there. */
static size_t room_made(const uint8_t *code, size_t size)
{
	struct instruction instruction;
	bool is_on_c_stack = false;
	size_t slots = 0;

	for (size_t at = 0; at < size; at += instruction.size) {
		if (!machine_of_host()->decode((struct code){ code + at, at, size - at, at }, &instruction))
			return 0;

		/* A call that raises an exception is followed by code with another frame. */
		bool comes_back = instruction.flow == FLOW_CALL && (is_on_c_stack || at + instruction.size == size);
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH && !comes_back)
			return 0;

		const struct effect *move = move_of_stack(&instruction);
		if (move && move->base != machine_of_host()->sp)
			is_on_c_stack = !is_on_c_stack;
		else if (move && !at && move->offset < 0)
			slots = -(int64_t)move->offset / sizeof(uint64_t);
		else if (move || !at)
			return 0;
	}
	return slots;
}

struct erlang_leaf erlang_leaf_of_x86(const uint8_t *code, size_t size)
{
	for (size_t left = sizeof(*x86_starts) + 1; left <= size; left++)
		for (size_t i = 0; i < sizeof(x86_starts) / sizeof(*x86_starts); i++)
			if (memcmp(code + size - left, x86_starts[i], sizeof(*x86_starts)) == 0)
				return (struct erlang_leaf){ .new_slots = room_made(code + size - left, left) };
	return (struct erlang_leaf){ 0 };
}

struct erlang_leaf erlang_leaf_of_arm64(const uint8_t *code, size_t size)
{
	for (size_t left = ARM_BYTES; left <= size; left += ARM_BYTES) {
		struct instruction instruction;
		uint32_t word;

		memcpy(&word, code + size - left, sizeof(word));
		if (word == ARM_POP_LINK)
			return (struct erlang_leaf){ .has_caller_in_link = true };
		if ((word & ~ARM_AMOUNT_MASK) == ARM_MAKE_ROOM)
			return (struct erlang_leaf){ .new_slots = ((word & ARM_AMOUNT_MASK) >> ARM_AMOUNT_SHIFT) /
								  sizeof(uint64_t) };
		if ((word & ~ARM_AMOUNT_MASK) == ARM_FREE_ROOM ||
		    !machine_arm64.decode((struct code){ code + size - left, 0, left, 0 }, &instruction) ||
		    (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH &&
		     (instruction.flow != FLOW_CALL || left > ARM_BYTES)))
			break;
	}
	/* A function's first instruction pushes the link. */
	return (struct erlang_leaf){ .has_caller_in_link = !size };
}
