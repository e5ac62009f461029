#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 32
#define MAX_OPERATIONS 512
#define WORD_BITS 64

struct evaluation {
	const struct cursor *cursor;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	size_t next;
	enum fault fault;
};

static uint64_t fail(struct evaluation *evaluation, enum fault fault)
{
	if (!evaluation->fault)
		evaluation->fault = fault;
	return 0;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth == MAX_DEPTH)
		fail(evaluation, FAULT_EXPRESSION);
	else
		evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pop(struct evaluation *evaluation)
{
	return evaluation->depth ? evaluation->stack[--evaluation->depth] : fail(evaluation, FAULT_EXPRESSION);
}

static uint64_t peek(struct evaluation *evaluation, uint64_t index)
{
	if (index >= evaluation->depth)
		return fail(evaluation, FAULT_EXPRESSION);
	return evaluation->stack[evaluation->depth - 1 - index];
}

/* Sinks the top of the stack below the count - 1 values under it. */
static void sink(struct evaluation *evaluation, size_t count)
{
	uint64_t top = peek(evaluation, 0);

	peek(evaluation, count - 1);
	if (evaluation->fault)
		return;
	for (size_t i = 1; i < count; i++)
		evaluation->stack[evaluation->depth - i] = evaluation->stack[evaluation->depth - i - 1];
	evaluation->stack[evaluation->depth - count] = top;
}

static uint64_t read_register(struct evaluation *evaluation, uint32_t number)
{
	const struct machine *machine = evaluation->cursor->machine;

	/* Where the return address has a column that is no register's, that column is the program counter. */
	if (number >= machine->register_count)
		number = number == machine->return_column ? RULE_PC : UINT32_MAX;
	if (!cursor_knows(evaluation->cursor, number))
		return fail(evaluation, FAULT_UNKNOWN_REGISTER);
	return evaluation->cursor->values[number];
}

static uint64_t read_memory(struct evaluation *evaluation, uint64_t size)
{
	uint64_t address = pop(evaluation), value = 0;

	if (!size || size > sizeof(value))
		return fail(evaluation, FAULT_EXPRESSION);
	fail(evaluation, cursor_load(evaluation->cursor, address, size, &value));
	return value;
}

static uint64_t combine(struct evaluation *evaluation, uint32_t atom)
{
	uint64_t right = pop(evaluation), left = pop(evaluation);
	int64_t signed_right = (int64_t)right, signed_left = (int64_t)left;

	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		if (signed_right == -1)
			return -left;
		return right ? (uint64_t)(signed_left / signed_right) : fail(evaluation, FAULT_EXPRESSION);
	case DW_OP_mod:
		return right ? left % right : fail(evaluation, FAULT_EXPRESSION);
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < WORD_BITS ? left << right : 0;
	case DW_OP_shr:
		return right < WORD_BITS ? left >> right : 0;
	case DW_OP_shra:
		return signed_left >> (right < WORD_BITS ? right : WORD_BITS - 1);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return signed_left < signed_right;
	case DW_OP_le:
		return signed_left <= signed_right;
	case DW_OP_gt:
		return signed_left > signed_right;
	case DW_OP_ge:
		return signed_left >= signed_right;
	default:
		return fail(evaluation, FAULT_EXPRESSION);
	}
}

/* For the operations that leave one new value on the stack. */
static uint64_t compute(struct evaluation *evaluation, const struct rule_op *op)
{
	const struct cursor *cursor = evaluation->cursor;
	uint64_t value;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return op->atom - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_consts:
		return op->operand;
	case DW_OP_bregx:
		return read_register(evaluation, op->base) + op->operand;
	case DW_OP_call_frame_cfa:
		return cursor_knows(cursor, RULE_CFA) ? cursor->values[RULE_CFA] : fail(evaluation, FAULT_EXPRESSION);
	case DW_OP_dup:
		return peek(evaluation, 0);
	case DW_OP_over:
		return peek(evaluation, 1);
	case DW_OP_pick:
		return peek(evaluation, op->operand);
	case DW_OP_deref:
		return read_memory(evaluation, cursor->machine->word_bytes);
	case DW_OP_deref_size:
		return read_memory(evaluation, op->operand);
	case DW_OP_plus_uconst:
		return pop(evaluation) + op->operand;
	case DW_OP_neg:
		return -pop(evaluation);
	case DW_OP_not:
		return ~pop(evaluation);
	case DW_OP_abs:
		value = pop(evaluation);
		return (int64_t)value < 0 ? -value : value;
	default:
		return combine(evaluation, op->atom);
	}
}

static void execute(struct evaluation *evaluation, const struct rule_op *op)
{
	switch (op->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_drop:
		pop(evaluation);
		break;
	case DW_OP_swap:
		sink(evaluation, 2);
		break;
	case DW_OP_rot:
		sink(evaluation, 3);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		if (op->atom == DW_OP_skip || pop(evaluation))
			evaluation->next = op->operand;
		break;
	default:
		push(evaluation, compute(evaluation, op));
	}
}

enum fault expression_evaluate(const struct cursor *cursor, const struct rule_op *ops, size_t count, uint64_t *ret)
{
	struct evaluation evaluation = { .cursor = cursor };

	for (size_t done = 0; evaluation.next < count && !evaluation.fault; done++) {
		if (done == MAX_OPERATIONS)
			return FAULT_EXPRESSION;
		execute(&evaluation, &ops[evaluation.next++]);
	}

	uint64_t value = pop(&evaluation);
	if (!evaluation.fault)
		*ret = value;
	return evaluation.fault;
}
