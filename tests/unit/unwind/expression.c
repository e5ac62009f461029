#include "unwind/expression.h"

#include <dwarf.h>

#include "unit.h"

#define STACK_START 0x1000
#define PC 0x401036

#define OP(name, ...)                                                                                                  \
	{                                                                                                              \
		DW_OP_##name, 0, __VA_ARGS__ + 0                                                                       \
	}
#define NUMBER(value) OP(consts, value)
#define REGISTER(number, offset)                                                                                       \
	{                                                                                                              \
		DW_OP_bregx, number, offset                                                                            \
	}
#define OPS(...) (struct rule_op[]){ __VA_ARGS__ }, LENGTH(((struct rule_op[]){ __VA_ARGS__ }))

/* Register N holds 100 * N, but the fourth is unknown. */
static enum fault evaluate(const struct rule_op *ops, size_t count, uint64_t *ret)
{
	static const uint64_t words[] = { 0x1122334455667788, STACK_START };
	struct unwind_stack stack = { STACK_START, words, sizeof(words) };
	struct unwind_registers registers = { .pc = PC };
	struct cursor cursor;

	for (size_t i = 0; i < UNWIND_MAX_REGISTERS; i++)
		registers.values[i] = 100 * i;
	cursor_init(&cursor, machine_of_host(), &registers, &stack);
	cursor_forget(&cursor, 4);
	return expression_evaluate(&cursor, ops, count, ret);
}

static int64_t value_of(const struct rule_op *ops, size_t count)
{
	uint64_t value;
	assert_int_equal(evaluate(ops, count, &value), FAULT_NONE);
	return (int64_t)value;
}

static enum fault fault_of(const struct rule_op *ops, size_t count)
{
	uint64_t value;
	return evaluate(ops, count, &value);
}

TEST(operators_take_the_older_operand_first)
{
	static const struct {
		uint32_t atom;
		int64_t left, right, result;
	} cases[] = {
		{ DW_OP_plus, 7, -2, 5 },  { DW_OP_minus, 7, 2, 5 },   { DW_OP_mul, 7, -2, -14 },
		{ DW_OP_div, -7, 2, -3 },  { DW_OP_mod, 7, 4, 3 },     { DW_OP_div, INT64_MIN, -1, INT64_MIN },
		{ DW_OP_and, 6, 3, 2 },    { DW_OP_or, 6, 3, 7 },      { DW_OP_xor, 6, 3, 5 },
		{ DW_OP_shl, 3, 2, 12 },   { DW_OP_shl, 3, 64, 0 },    { DW_OP_shr, -1, 63, 1 },
		{ DW_OP_shra, -8, 2, -2 }, { DW_OP_shra, -8, 99, -1 }, { DW_OP_lt, -1, 1, 1 },
		{ DW_OP_le, 1, 1, 1 },     { DW_OP_gt, -1, 1, 0 },     { DW_OP_ge, 0, 1, 0 },
		{ DW_OP_eq, 2, 2, 1 },     { DW_OP_ne, 2, 2, 0 },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		assert_int_equal(
			value_of(OPS(NUMBER(cases[i].left), NUMBER(cases[i].right), { .atom = cases[i].atom })),
			cases[i].result);
	assert_int_equal(value_of(OPS(NUMBER(-3), OP(abs), OP(plus_uconst, 4), OP(neg), OP(not ))), 6);
}

TEST(the_stack_can_be_rearranged)
{
	assert_int_equal(value_of(OPS(OP(lit1), OP(lit9), OP(swap), OP(minus))), 8);
	assert_int_equal(value_of(OPS(OP(lit1), OP(lit9), OP(over))), 1);
	assert_int_equal(value_of(OPS(OP(lit1), OP(lit2), OP(dup), OP(pick, 2))), 1);
	assert_int_equal(value_of(OPS(OP(lit1), OP(lit2), OP(lit3), OP(rot))), 2);
	assert_int_equal(value_of(OPS(OP(lit1), OP(lit2), OP(lit3), OP(rot), OP(drop), OP(drop))), 3);
}

TEST(branches_go_both_ways)
{
	assert_int_equal(value_of(OPS(OP(lit7), OP(lit1), OP(bra, 4), OP(lit9))), 7);
	assert_int_equal(value_of(OPS(OP(lit7), OP(lit0), OP(bra, 4), OP(lit9))), 9);
	assert_int_equal(value_of(OPS(OP(lit5), OP(lit1), OP(minus), OP(dup), OP(bra, 1))), 0);
}

TEST(registers_and_the_copy_can_be_read)
{
	assert_int_equal(value_of(OPS(REGISTER(3, -5))), 295);
	assert_int_equal(value_of(OPS(NUMBER(STACK_START + 8), OP(deref), OP(deref))), 0x1122334455667788);
	assert_int_equal(value_of(OPS(NUMBER(STACK_START + 1), OP(deref_size, 2))), 0x6677);
	assert_int_equal(fault_of(OPS(REGISTER(4, 0))), FAULT_UNKNOWN_REGISTER);
	assert_int_equal(fault_of(OPS(REGISTER(RULE_PC, 0))), FAULT_UNKNOWN_REGISTER);
	assert_int_equal(fault_of(OPS(NUMBER(STACK_START + 9), OP(deref))), FAULT_PAST_COPY);
	assert_int_equal(fault_of(OPS(NUMBER(-4), OP(deref))), FAULT_PAST_COPY);
	assert_int_equal(fault_of(OPS(NUMBER(STACK_START - 1), OP(deref))), FAULT_BELOW_COPY);
}

TEST(nonsense_is_a_fault)
{
	assert_int_equal(fault_of(OPS(OP(nop))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(plus))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(lit0), OP(div))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(lit0), OP(mod))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(pick, -1))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(lit1), OP(rot))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(NUMBER(STACK_START), OP(deref_size, 9))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(lit1), OP(call_ref))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(call_frame_cfa))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(skip, 1))), FAULT_EXPRESSION);
	assert_int_equal(fault_of(OPS(OP(lit1), OP(skip, 0))), FAULT_EXPRESSION);
}

TEST(a_rule_that_points_outside_itself_is_refused)
{
	struct rule good, bad;

	machine_frame_pointer_rule(machine_of_host(), &good);
	assert_true(rule_is_valid(&good, rule_size(&good)));
	assert_false(rule_is_valid(&good, rule_size(&good) + 1));

	bad = good, bad.kind = RULE_KIND_COUNT;
	assert_false(rule_is_valid(&bad, rule_size(&bad)));
	bad = good, bad.step_count = LENGTH(bad.steps) + 1;
	assert_false(rule_is_valid(&bad, rule_size(&bad)));
	bad = good, bad.steps[0].target = RULE_CFA;
	assert_false(rule_is_valid(&bad, rule_size(&bad)));
	bad = good, bad.cfa = (struct rule_step){ .base = RULE_EXPRESSION, .op_count = 1 };
	assert_false(rule_is_valid(&bad, rule_size(&bad)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operators_take_the_older_operand_first),
		cmocka_unit_test(the_stack_can_be_rearranged),
		cmocka_unit_test(branches_go_both_ways),
		cmocka_unit_test(registers_and_the_copy_can_be_read),
		cmocka_unit_test(nonsense_is_a_fault),
		cmocka_unit_test(a_rule_that_points_outside_itself_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
