#include "machine/execution.h"

#include "base/cleanup.h"

struct value value_add(struct value value, int32_t offset)
{
	if (offset && (value.kind != VALUE_SUM || __builtin_add_overflow(value.offset, offset, &value.offset)))
		return (struct value){ 0 };
	return value;
}

bool value_equal(struct value a, struct value b)
{
	return a.kind != VALUE_UNKNOWN && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static size_t find_store(const struct execution *execution, struct value slot)
{
	size_t index = 0;

	while (index < execution->store_count && !value_equal(execution->stores[index].slot, slot))
		index++;
	return index;
}

struct value execution_load(const struct execution *execution, struct value slot)
{
	size_t index = find_store(execution, slot);

	if (index < execution->store_count)
		return execution->stores[index].value;
	if (slot.kind != VALUE_SUM)
		return (struct value){ 0 };
	return (struct value){ VALUE_STORED, slot.base, slot.offset };
}

static void store(struct execution *execution, struct value slot, struct value value)
{
	size_t index = find_store(execution, slot);

	/* Registers are saved first, so what does not fit is a local variable. */
	if (slot.kind != VALUE_SUM || index == EXECUTION_MAX_STORES)
		return;
	execution->stores[index] = (struct store){ slot, value };
	execution->store_count = MAX(execution->store_count, index + 1);
}

static void forget(struct execution *execution, uint32_t registers)
{
	for (unsigned number = 0; number < RULE_REGISTERS; number++)
		if (registers & REGISTER_BIT(number))
			execution->registers[number] = (struct value){ 0 };
}

static void apply_call(struct execution *execution, const struct machine *machine)
{
	forget(execution, ~(machine->preserved | REGISTER_BIT(machine->sp)));
	if (execution->sp_at_call.kind != VALUE_SUM)
		execution->sp_at_call = execution->registers[machine->sp];
}

void execution_begin(struct execution *execution, const struct machine *machine, uint64_t address, bool after_call)
{
	*execution = (struct execution){ .address = address };
	for (unsigned number = 0; number < RULE_REGISTERS; number++)
		execution->registers[number] = (struct value){ VALUE_SUM, number, 0 };
	if (after_call)
		apply_call(execution, machine);
}

void execution_apply(struct execution *execution, const struct machine *machine, const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct value sum = value_add(execution->registers[effect->base], effect->offset);
		if (effect->kind == EFFECT_STORE)
			store(execution, sum, execution->registers[effect->value]);
		else
			execution->registers[effect->value] =
				effect->kind == EFFECT_LOAD ? execution_load(execution, sum) : sum;
		if (effect->kind == EFFECT_STORE && effect->base == machine->sp && sum.kind != VALUE_SUM)
			execution->mislaid |= REGISTER_BIT(effect->value);
		execution->reloaded &= ~REGISTER_BIT(effect->value);
		execution->reloaded |= effect->kind == EFFECT_LOAD ? REGISTER_BIT(effect->value) : 0;
	}
	forget(execution, instruction->clobbers);
	if (instruction->flow == FLOW_CALL)
		apply_call(execution, machine);
	execution->address += instruction->size;
}

bool value_add_step(struct rule *rule, unsigned target, struct value value)
{
	int32_t from_cfa;

	if (value.kind == VALUE_SUM && value.base != target)
		rule_add_value(rule, target, value.base, value.offset);
	else if (value.kind != VALUE_STORED)
		return value.kind == VALUE_SUM && value.offset == 0;
	else if (value.base == rule->cfa.base && !__builtin_sub_overflow(value.offset, rule->cfa.operand, &from_cfa))
		rule_add_saved(rule, target, RULE_CFA, from_cfa);
	else
		rule_add_saved(rule, target, value.base, value.offset);
	return true;
}
