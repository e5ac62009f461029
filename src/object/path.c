#include "object/path.h"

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

static size_t find_store(const struct path *path, struct value slot)
{
	size_t index = 0;

	while (index < path->store_count && !value_equal(path->stores[index].slot, slot))
		index++;
	return index;
}

struct value path_load(const struct path *path, struct value slot)
{
	size_t index = find_store(path, slot);

	if (index < path->store_count)
		return path->stores[index].value;
	if (slot.kind != VALUE_SUM)
		return (struct value){ 0 };
	return (struct value){ VALUE_STORED, slot.base, slot.offset };
}

static void store(struct path *path, struct value slot, struct value value)
{
	size_t index = find_store(path, slot);

	/* Registers are saved first, so what does not fit is a local variable. */
	if (slot.kind != VALUE_SUM || index == PATH_MAX_STORES)
		return;
	path->stores[index] = (struct store){ slot, value };
	path->store_count = MAX(path->store_count, index + 1);
}

static void forget(struct path *path, uint32_t registers)
{
	for (unsigned number = 0; number < RULE_REGISTERS; number++)
		if (registers & REGISTER_BIT(number))
			path->registers[number] = (struct value){ 0 };
}

static void apply_call(struct path *path, const struct machine *machine)
{
	forget(path, ~(machine->preserved | REGISTER_BIT(machine->sp)));
	if (path->sp_at_call.kind != VALUE_SUM)
		path->sp_at_call = path->registers[machine->sp];
}

void path_begin(struct path *path, const struct machine *machine, uint64_t address, bool after_call)
{
	*path = (struct path){ .address = address };
	for (unsigned number = 0; number < RULE_REGISTERS; number++)
		path->registers[number] = (struct value){ VALUE_SUM, number, 0 };
	if (after_call)
		apply_call(path, machine);
}

void path_apply(struct path *path, const struct machine *machine, const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct value sum = value_add(path->registers[effect->base], effect->offset);
		if (effect->kind == EFFECT_STORE)
			store(path, sum, path->registers[effect->value]);
		else
			path->registers[effect->value] = effect->kind == EFFECT_LOAD ? path_load(path, sum) : sum;
		if (effect->kind == EFFECT_STORE && effect->base == machine->sp && sum.kind != VALUE_SUM)
			path->mislaid |= REGISTER_BIT(effect->value);
		path->reloaded &= ~REGISTER_BIT(effect->value);
		path->reloaded |= effect->kind == EFFECT_LOAD ? REGISTER_BIT(effect->value) : 0;
	}
	forget(path, instruction->clobbers);
	if (instruction->flow == FLOW_CALL)
		apply_call(path, machine);
	path->address += instruction->size;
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
