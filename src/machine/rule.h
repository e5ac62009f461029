/* How to get from one instruction's frame to its caller's. The helper makes rules and src/unwind applies them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RULE_MAX_OPS 64

/* Registers have DWARF's numbers; these follow them. */
enum {
	RULE_REGISTERS = 32,
	RULE_PC = RULE_REGISTERS, /* only as a target */
	RULE_CFA,                 /* the stack pointer before the call that made the frame */
	RULE_EXPRESSION,          /* only as a base */
};

enum rule_kind {
	RULE_NONE,
	RULE_STEPS,
	RULE_ROOT,
	RULE_GENERATED, /* only the frame pointer leads on, as in a JIT's output that is kept in a file */
	RULE_STACK_SWITCH,
	RULE_UNSUPPORTED,
	RULE_KIND_COUNT,
};

enum rule_flag {
	RULE_INTERRUPTS = 1 << 0,    /* the caller made no call: a signal stopped it */
	RULE_FRAME_POINTER = 1 << 1, /* the frame pointer points to the caller's, with the return address above it */
	RULE_SKIPS_CALLER = 1 << 2,  /* the steps lead to the caller's caller */
	RULE_AFTER_CLONE = 1 << 3,   /* a thread whose system call returned 0 is new, and has no caller */
	RULE_AFTER_NO_CALL = 1 << 4, /* asked for as a return address, but no call comes before it */
	RULE_ONLY_FRAME_POINTER = 1 << 5, /* nothing else is known of the frame */
	RULE_MAY_LACK_FRAME = 1 << 6,     /* with RULE_GENERATED: the frame pointer may be a caller's */
};

/* target = base + operand, or what is stored there. With RULE_EXPRESSION, operand is the index of its first op. */
struct rule_step {
	uint8_t target;
	uint8_t base;
	uint8_t loads;
	uint8_t op_count;
	int32_t operand;
};

/* A DWARF operation. Every DW_OP_bregN is a DW_OP_bregx, and a branch's operand is an index into its expression. */
struct rule_op {
	uint32_t atom;
	uint32_t base;
	int64_t operand;
};

/* A register without a step keeps its value, and the stack pointer becomes the CFA. Only rule_size() bytes exist. */
struct rule {
	uint8_t kind;
	uint8_t flags;
	uint8_t step_count;
	uint8_t op_count;
	uint32_t unused;
	struct rule_step cfa;
	struct rule_step steps[RULE_REGISTERS + 1];
	struct rule_op ops[RULE_MAX_OPS];
};

static inline size_t rule_size(const struct rule *rule)
{
	return offsetof(struct rule, ops) + rule->op_count * sizeof(struct rule_op);
}

/* Whether size bytes from the helper are a rule that is safe to apply. */
bool rule_is_valid(const struct rule *rule, size_t size);

void rule_reset(struct rule *rule, enum rule_kind kind);

/* Starts a rule of steps, in which the CFA is base + offset. */
void rule_begin(struct rule *rule, unsigned base, int32_t offset);

/* At most once for each target. */
void rule_add_saved(struct rule *rule, unsigned target, unsigned base, int32_t offset);
void rule_add_value(struct rule *rule, unsigned target, unsigned base, int32_t offset);

const struct rule_step *rule_find_step(const struct rule *rule, unsigned target);
