/* Any rule that passes the owner's check, applied to any registers and stack. */

#include <string.h>

#include "base/cleanup.h"
#include "base/reader.h"
#include "unwind/cursor.h"

#define STACK_START 0x40

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct rule_step take_step(struct reader *input)
{
	uint8_t target = reader_unsigned(input, 1), base = reader_unsigned(input, 1), count = reader_unsigned(input, 1);
	return (struct rule_step){ target % (RULE_PC + 2), MIN(base, RULE_EXPRESSION), count & 1, count / 2,
				   (int32_t)reader_signed(input, 1) };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader input = reader_of(data, size);
	struct unwind_registers registers = { 0 };
	struct unwind_stack stack = { STACK_START, data, size };
	struct rule rule;

	const struct machine *machine = reader_unsigned(&input, 1) & 1 ? &machine_arm64 : machine_of_host();
	rule_reset(&rule, RULE_STEPS);
	rule.flags = reader_unsigned(&input, 1);
	rule.step_count = reader_unsigned(&input, 1) % 4;
	rule.cfa = take_step(&input);
	for (size_t i = 0; i < rule.step_count; i++)
		rule.steps[i] = take_step(&input);
	while (reader_left(&input) && !input.failed && rule.op_count < RULE_MAX_OPS) {
		uint8_t atom = reader_unsigned(&input, 1), base = reader_unsigned(&input, 1);
		rule.ops[rule.op_count++] = (struct rule_op){ atom, base, reader_sleb128(&input) };
	}
	if (!rule_is_valid(&rule, rule_size(&rule)))
		return 0;

	struct cursor cursor;
	struct slots slots;
	memcpy(&registers, data, MIN(size, sizeof(registers)));
	registers.values[machine->sp] = STACK_START;
	cursor_init(&cursor, machine, &registers, &stack);
	if (!cursor_step(&cursor, &rule, &slots))
		cursor_step(&cursor, &rule, &slots);
	return 0;
}
