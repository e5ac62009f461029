#include <elf.h>
#include <string.h>

#include "machine/machine.h"

enum {
	X0,
	X1,
	X8 = 8,
	X19 = 19,
	FP = 29,
	LR,
	SP
};

#define WORD_BYTES 8
#define INSTRUCTION_BYTES 4
#define USER_ADDRESS_BITS 48

/* The kernel's signal frame is a siginfo_t and a ucontext_t. These are x0..x30, sp and pc within it. */
#define SIGNAL_REGISTERS_OFFSET 312

#define SYSCALL_CLONE 220
#define SYSCALL_CLONE3 435
#define CLONE3_ARGUMENT_BYTES 88

/* Instruction classes, as a mask and the value under it. */
#define IS(word, class) matches(word, class)
#define ADD_SUB_IMMEDIATE 0xbf800000, 0x91000000
#define BRANCH 0xfc000000, 0x14000000
#define BRANCH_AND_LINK 0xfc000000, 0x94000000
#define BRANCH_AND_LINK_REGISTER 0xfefff000, 0xd63f0000
#define BRANCH_IF_BIT 0x7e000000, 0x36000000
#define BRANCH_IF_FLAGS 0xff000000, 0x54000000
#define BRANCH_IF_ZERO 0x7e000000, 0x34000000
#define BRANCH_TO_X17 0xffffffff, 0xd61f0220
#define BRANCH_TO_REGISTER 0xfe000000, 0xd6000000
#define BREAK 0xffe0001f, 0xd4200000
#define DATA_IMMEDIATE 0x1c000000, 0x10000000
#define DATA_REGISTER 0x0e000000, 0x0a000000
#define EXTENDED_ADD_SUB 0x3fe00000, 0x0b200000
#define HINT 0xfffff01f, 0xd503201f
#define LOAD_STORE 0x0a000000, 0x08000000
#define LOAD_STORE_PAIR 0x3a000000, 0x28000000
#define LOAD_STORE_SCALED 0x3b000000, 0x39000000
#define LOAD_STORE_UNSCALED 0x3b200000, 0x38000000
#define MOVE_REGISTER 0xffe0ffe0, 0xaa0003e0
#define READ_THREAD_POINTER 0xffffffe0, 0xd53bd040
#define RETURN 0xfffff000, 0xd65f0000
#define UNDEFINED 0xffff0000, 0x00000000

static bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((UINT32_C(1) << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	int32_t sign = 1 << (width - 1);
	return ((int32_t)field(word, low, width) ^ sign) - sign;
}

/* The instruction so many after, or before, the code's own. 0 if there is none. */
static uint32_t word_at(struct code code, int index)
{
	uint32_t word = 0;
	ptrdiff_t offset = (ptrdiff_t)index * INSTRUCTION_BYTES;

	if (code.address % INSTRUCTION_BYTES == 0 && offset >= -(ptrdiff_t)code.before &&
	    offset + INSTRUCTION_BYTES <= (ptrdiff_t)code.after)
		memcpy(&word, code.bytes + offset, sizeof(word));
	return word;
}

static bool follows_call(struct code code)
{
	uint32_t word = word_at(code, -1);
	return IS(word, BRANCH_AND_LINK) || IS(word, BRANCH_AND_LINK_REGISTER);
}

/* As an operand of these instructions, register 31 reads as zero. */
static void clobber(struct instruction *instruction, unsigned number)
{
	if (number != SP)
		instruction->clobbers |= REGISTER_BIT(number);
}

struct transfer {
	unsigned registers[2];
	size_t count;
	int32_t offset;
	bool whole; /* 64-bit general registers */
	bool loads;
	bool writes_back;
	bool offset_after;
};

static struct transfer decode_transfer(uint32_t word)
{
	bool vector = field(word, 26, 1);
	struct transfer transfer = { .registers = { field(word, 0, 5), field(word, 10, 5) }, .count = 1 };

	if (IS(word, LOAD_STORE_PAIR)) {
		unsigned size = field(word, 30, 2), scale = vector ? 4U << size : 4U << (size >> 1);
		transfer.count = 2;
		transfer.offset = signed_field(word, 15, 7) * (int32_t)scale;
		transfer.whole = size == 2;
		transfer.loads = field(word, 22, 1);
		transfer.writes_back = field(word, 23, 1);
		transfer.offset_after = field(word, 23, 2) == 1;
	} else if (IS(word, LOAD_STORE_SCALED) || IS(word, LOAD_STORE_UNSCALED)) {
		bool scaled = IS(word, LOAD_STORE_SCALED);
		transfer.offset = scaled ? (int32_t)field(word, 10, 12) * WORD_BYTES : signed_field(word, 12, 9);
		transfer.whole = field(word, 30, 2) == 3 && field(word, 22, 2) < 2;
		transfer.loads = field(word, 22, 2);
		transfer.writes_back = !scaled && field(word, 10, 1);
		transfer.offset_after = !scaled && field(word, 10, 2) == 1;
	} else {
		transfer.loads = field(word, 22, 1);
	}
	if (vector)
		transfer.count = 0;
	return transfer;
}

static void decode_load_store(uint32_t word, struct instruction *ret)
{
	struct transfer transfer = decode_transfer(word);
	unsigned base = field(word, 5, 5);

	for (size_t i = 0; i < transfer.count; i++) {
		unsigned number = transfer.registers[i];
		int32_t offset = (transfer.offset_after ? 0 : transfer.offset) + (int32_t)i * WORD_BYTES;
		if (transfer.whole && number != SP && number != base)
			instruction_add(ret, transfer.loads ? EFFECT_LOAD : EFFECT_STORE, number, base, offset);
		else if (transfer.loads)
			clobber(ret, number);
	}
	if (transfer.writes_back)
		instruction_add(ret, EFFECT_MOVE, base, base, transfer.offset);
}

static void decode_data(uint32_t word, struct instruction *ret)
{
	unsigned target = field(word, 0, 5);

	if (IS(word, ADD_SUB_IMMEDIATE)) {
		int32_t amount = (int32_t)(field(word, 10, 12) << (12 * field(word, 22, 1)));
		instruction_add(ret, EFFECT_MOVE, target, field(word, 5, 5), field(word, 30, 1) ? -amount : amount);
	} else if (IS(word, MOVE_REGISTER) && target != SP && field(word, 16, 5) != SP) {
		instruction_add(ret, EFFECT_MOVE, target, field(word, 16, 5), 0);
	} else if (IS(word, EXTENDED_ADD_SUB) || (IS(word, DATA_IMMEDIATE) && !field(word, 29, 1))) {
		ret->clobbers = REGISTER_BIT(target);
	} else if (IS(word, DATA_IMMEDIATE) || IS(word, DATA_REGISTER)) {
		clobber(ret, target);
	} else if (IS(word, READ_THREAD_POINTER)) {
		clobber(ret, target);
		ret->uses_thread_block = true;
	}
}

static enum flow decode_flow(struct code code, uint32_t word, struct instruction *ret)
{
	if (IS(word, BRANCH) || IS(word, BRANCH_AND_LINK)) {
		ret->target = code.address + (int64_t)signed_field(word, 0, 26) * INSTRUCTION_BYTES;
		return IS(word, BRANCH) ? FLOW_JUMP : FLOW_CALL;
	}
	if (IS(word, BRANCH_IF_FLAGS) || IS(word, BRANCH_IF_ZERO) || IS(word, BRANCH_IF_BIT)) {
		unsigned width = IS(word, BRANCH_IF_BIT) ? 14 : 19;
		ret->target = code.address + (int64_t)signed_field(word, 5, width) * INSTRUCTION_BYTES;
		return FLOW_BRANCH;
	}
	if (IS(word, BRANCH_AND_LINK_REGISTER))
		return FLOW_CALL;
	ret->is_indirect_jump = IS(word, BRANCH_TO_REGISTER) && !IS(word, RETURN);
	if (IS(word, RETURN) || IS(word, BRANCH_TO_X17))
		return FLOW_RETURN;
	return IS(word, BRANCH_TO_REGISTER) || IS(word, BREAK) || IS(word, UNDEFINED) ? FLOW_UNKNOWN : FLOW_NEXT;
}

static bool decode(struct code code, struct instruction *ret)
{
	uint32_t word = word_at(code, 0);

	*ret = (struct instruction){ .size = INSTRUCTION_BYTES };
	ret->flow = decode_flow(code, word, ret);
	if (ret->flow == FLOW_NEXT && IS(word, LOAD_STORE))
		decode_load_store(word, ret);
	else if (ret->flow == FLOW_NEXT)
		decode_data(word, ret);
	return word;
}

static bool is_idiom(struct code code, enum idiom idiom)
{
	int first = IS(word_at(code, 0), HINT);
	uint32_t word = word_at(code, first), next = word_at(code, first + 1);

	switch (idiom) {
	case IDIOM_SIGNAL_RETURN: /* mov x8, #SYS_rt_sigreturn; svc #0 */
		return word == 0xd2801168 && next == 0xd4000001;
	case IDIOM_CONTEXT_RETURN: /* mov x0, x19; cbnz x0 */
		return word == 0xaa1303e0 && IS(next, BRANCH_IF_ZERO);
	case IDIOM_FIBER_RETURN: /* mov x0, #0; bl _exit, just after a return */
		return word == 0xd2800000 && IS(next, BRANCH_AND_LINK) && IS(word_at(code, -1), RETURN);
	case IDIOM_SETJMP: /* mov x1, #0; b __sigsetjmp */
		return word == 0xd2800001 && IS(next, BRANCH);
	case IDIOM_FRAME_PROLOGUE: /* stp x29, x30, [sp, #-N]! */
		return matches(word_at(code, 0), 0xffc07fff, 0xa9807bfd);
	case IDIOM_PLT_HEAD: /* stp x16, x30, [sp, #-16]! */
		return word_at(code, 0) == 0xa9bf7bf0;
	case IDIOM_AFTER_CLONE:
		break;
	}
	return false;
}

static void signal_rule(struct rule *ret)
{
	rule_begin(ret, SP, 0);
	for (int32_t number = X0; number <= RULE_PC; number++)
		rule_add_saved(ret, number, SP, SIGNAL_REGISTERS_OFFSET + number * WORD_BYTES);
}

/* Go keeps the return address at the bottom of a frame, and the caller's frame pointer just below it. */
static void go_rule(uint32_t frame_bytes, bool linked, struct rule *ret)
{
	int32_t size = (int32_t)frame_bytes;

	rule_begin(ret, SP, size);
	if (size)
		rule_add_saved(ret, RULE_PC, RULE_CFA, -size);
	else
		rule_add_value(ret, RULE_PC, LR, 0);
	if (linked)
		rule_add_saved(ret, FP, RULE_CFA, -size - WORD_BYTES);
}

static bool is_new_thread(const uint64_t *registers)
{
	if (registers[X0] != 0)
		return false;
	if (registers[X8] == SYSCALL_CLONE)
		return registers[X1] == registers[SP];
	return registers[X8] == SYSCALL_CLONE3 && registers[X1] == CLONE3_ARGUMENT_BYTES;
}

const struct machine machine_arm64 = {
	.id = EM_AARCH64,
	.word_bytes = WORD_BYTES,
	.register_count = SP + 1,
	.sp = SP,
	.fp = FP,
	.result = X0,
	.first_argument = X0,
	.return_column = LR,
	.signal_return_bytes = 2 * INSTRUCTION_BYTES,
	.has_link_register = true,
	.preserved = REGISTER_BIT(LR) - REGISTER_BIT(X19),
	.address_mask = (UINT64_C(1) << USER_ADDRESS_BITS) - 1,
	.follows_call = follows_call,
	.decode = decode,
	.is_idiom = is_idiom,
	.signal_rule = signal_rule,
	.go_rule = go_rule,
	.is_new_thread = is_new_thread,
};
