#include "unwind/cursor.h"

#include <string.h>

#include "unwind/expression.h"

void cursor_init(struct cursor *cursor, const struct machine *machine, const struct unwind_registers *registers,
		 const struct unwind_stack *stack)
{
	*cursor = (struct cursor){ .machine = machine, .stack = stack };
	for (unsigned number = 0; number < machine->register_count; number++)
		cursor_set(cursor, number,
			   registers->values[machine->from_sampled ? machine->from_sampled[number] : number]);
	cursor_set(cursor, RULE_PC, registers->pc);
}

static bool holds(const struct unwind_stack *stack, uint64_t address, size_t size)
{
	return address >= stack->start && size <= stack->size && address - stack->start <= stack->size - size;
}

static const struct unwind_stack *find_holder(const struct cursor *cursor, uint64_t address, size_t size)
{
	if (holds(cursor->stack, address, size))
		return cursor->stack;
	for (size_t i = 0; i < cursor->other_count; i++)
		if (holds(&cursor->others[i], address, size))
			return &cursor->others[i];
	return NULL;
}

const struct unwind_stack *cursor_find_stack(const struct cursor *cursor, uint64_t address)
{
	return find_holder(cursor, address, 0);
}

static void note_read(const struct cursor *cursor, uint64_t address)
{
	struct unwind_reads *reads = cursor->reads;

	if (!reads)
		return;
	if (reads->count < UNWIND_MAX_READS && holds(cursor->stack, address, sizeof(uint64_t)))
		reads->offsets[reads->count++] = address - cursor->stack->start;
	else
		reads->is_incomplete = true;
}

static enum fault load(const struct cursor *cursor, uint64_t address, size_t size, uint64_t *ret)
{
	const struct unwind_stack *stack = find_holder(cursor, address, size);
	uint64_t value = 0;

	if (!stack) {
		if (cursor->first_miss && !*cursor->first_miss)
			*cursor->first_miss = address;
		return address < cursor->stack->start ? FAULT_BELOW_COPY : FAULT_PAST_COPY;
	}

	const uint8_t *bytes = (const uint8_t *)stack->bytes + (address - stack->start);
	/* The usual size as a constant, so that the compiler makes it one instruction. */
	if (size == sizeof(value))
		memcpy(&value, bytes, sizeof(value));
	else
		memcpy(&value, bytes, size);
	*ret = value;
	return FAULT_NONE;
}

enum fault cursor_load(const struct cursor *cursor, uint64_t address, size_t size, uint64_t *ret)
{
	note_read(cursor, address);
	return load(cursor, address, size, ret);
}

uint64_t cursor_saved_frame_pointer(const struct cursor *cursor, uint64_t address)
{
	uint64_t word = 0;

	if (!load(cursor, address, cursor->machine->word_bytes, &word) && unwind_stack_has(cursor->stack, word))
		note_read(cursor, address);
	return word;
}

uint64_t cursor_word(const struct cursor *cursor, uint64_t address)
{
	uint64_t word = 0;

	cursor_load(cursor, address, cursor->machine->word_bytes, &word);
	return word;
}

static enum fault evaluate(const struct cursor *cursor, const struct rule *rule, const struct rule_step *step,
			   uint64_t *ret_slot, uint64_t *ret_value)
{
	uint64_t sum = 0;

	if (step->base == RULE_EXPRESSION) {
		enum fault fault = expression_evaluate(cursor, rule->ops + step->operand, step->op_count, &sum);
		if (fault)
			return fault;
	} else if (cursor_knows(cursor, step->base)) {
		sum = cursor->values[step->base] + step->operand;
	} else {
		return FAULT_UNKNOWN_REGISTER;
	}

	*ret_value = sum;
	*ret_slot = step->loads ? sum : 0;
	return step->loads ? load(cursor, sum, cursor->machine->word_bytes, ret_value) : FAULT_NONE;
}

static bool leads_to_caller(const struct machine *machine, unsigned number)
{
	return number == RULE_CFA || number == RULE_PC || number == machine->sp || number == machine->fp ||
	       (machine->has_link_register && number == machine->return_column);
}

/* What the other registers hold is left out, so a step that needs one makes the reads incomplete. */
static void note_step(const struct cursor *cursor, const struct rule_step *step, unsigned target, uint64_t slot)
{
	if (!cursor->reads || !leads_to_caller(cursor->machine, target))
		return;
	if (!leads_to_caller(cursor->machine, step->base))
		cursor->reads->is_incomplete = true;
	else if (slot && target == cursor->machine->fp)
		cursor_saved_frame_pointer(cursor, slot);
	else if (slot)
		note_read(cursor, slot);
}

static enum fault find_cfa(const struct cursor *cursor, const struct rule *rule, uint64_t *ret)
{
	const struct machine *machine = cursor->machine;
	uint64_t slot = 0;

	/* With a link register, a step by frame pointer does not tell the stack pointer. */
	if (!cursor_knows(cursor, machine->sp) && cursor_knows(cursor, machine->fp) &&
	    rule->flags & RULE_FRAME_POINTER) {
		const struct rule_step *saved = rule_find_step(rule, machine->fp);
		if (saved && saved->base == RULE_CFA) {
			*ret = cursor->values[machine->fp] - saved->operand;
			return FAULT_NONE;
		}
	}

	enum fault fault = evaluate(cursor, rule, &rule->cfa, &slot, ret);
	note_step(cursor, &rule->cfa, RULE_CFA, slot);
	return fault;
}

enum fault cursor_step(struct cursor *cursor, const struct rule *rule, struct slots *ret_slots)
{
	const struct machine *machine = cursor->machine;
	uint64_t values[RULE_REGISTERS + 1], found = 0;

	*ret_slots = (struct slots){ 0 };
	cursor_forget(cursor, RULE_CFA);
	enum fault fault = find_cfa(cursor, rule, &ret_slots->cfa);
	if (fault)
		return fault;
	cursor_set(cursor, RULE_CFA, ret_slots->cfa);

	/* Only the return address is needed now. Another register that cannot be read may never be. */
	fault = FAULT_EXPRESSION;
	for (size_t i = 0; i < rule->step_count; i++) {
		const struct rule_step *step = &rule->steps[i];
		uint64_t slot = 0;
		enum fault outcome = evaluate(cursor, rule, step, &slot, &values[i]);
		note_step(cursor, step, step->target, slot);
		found |= (uint64_t)!outcome << i;
		if (step->target == machine->fp)
			ret_slots->frame_pointer = slot;
		if (step->target == RULE_PC) {
			ret_slots->return_address = slot;
			fault = outcome;
		}
	}
	if (fault)
		return fault;

	cursor_set(cursor, machine->sp, ret_slots->cfa);
	if (machine->has_link_register)
		cursor_forget(cursor, machine->return_column);
	for (size_t i = 0; i < rule->step_count; i++) {
		if (found >> i & 1)
			cursor_set(cursor, rule->steps[i].target, values[i]);
		else
			cursor_forget(cursor, rule->steps[i].target);
	}
	cursor->values[RULE_PC] &= machine->address_mask;
	return FAULT_NONE;
}
