#include "object/trace.h"

#include "base/table.h"
#include "base/units.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_EDGE_INSTRUCTIONS 48
#define MAX_STORES 24
#define MAX_PROLOGUE_INSTRUCTIONS 12
#define MAX_PROLOGUE_DISTANCE (16 * KIB)
#define CALL_ALIGNMENT 16

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM,    /* base + offset */
	VALUE_STORED, /* *(base + offset) */
};

/* In terms of the registers and memory as they were where the trace began. */
struct value {
	uint8_t kind;
	uint8_t base;
	int32_t offset;
};

struct store {
	struct value slot;
	struct value value;
};

struct path {
	uint64_t address;
	struct value registers[RULE_REGISTERS];
	struct value sp_at_call;
	uint32_t reloaded; /* the registers that were last loaded from memory, rather than stored there */
	uint32_t mislaid;  /* those that were stored on the stack while the stack pointer was unknown */
	size_t store_count;
	struct store stores[MAX_STORES];
};

struct trace {
	const struct fde_index *fdes;
	const struct machine *machine;
	struct fde_range function; /* the one with a table that may be entered; its calls are not followed */
	ARRAY(struct path) pending;
	struct table visited;
};

static void trace_release_cleanup(struct trace *trace)
{
	free(trace->pending.items);
	table_release(&trace->visited);
}

static struct value add(struct value value, int32_t offset)
{
	if (offset && (value.kind != VALUE_SUM || __builtin_add_overflow(value.offset, offset, &value.offset)))
		return (struct value){ 0 };
	return value;
}

static bool equal(struct value a, struct value b)
{
	return a.kind != VALUE_UNKNOWN && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static size_t find_store(const struct path *path, struct value slot)
{
	size_t index = 0;

	while (index < path->store_count && !equal(path->stores[index].slot, slot))
		index++;
	return index;
}

static struct value load(const struct path *path, struct value slot)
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
	if (slot.kind != VALUE_SUM || index == MAX_STORES)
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

static void apply(struct path *path, const struct machine *machine, const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct value sum = add(path->registers[effect->base], effect->offset);
		if (effect->kind == EFFECT_STORE)
			store(path, sum, path->registers[effect->value]);
		else
			path->registers[effect->value] = effect->kind == EFFECT_LOAD ? load(path, sum) : sum;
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

static struct trace trace_of(const struct fde_index *fdes, struct fde_range function)
{
	return (struct trace){ fdes, fdes->image->machine, function, .visited = TABLE_OF(uint64_t, bool) };
}

static bool begin(struct trace *trace, uint64_t address, bool after_call)
{
	struct path path = { .address = address };

	for (unsigned number = 0; number < RULE_REGISTERS; number++)
		path.registers[number] = (struct value){ VALUE_SUM, number, 0 };
	if (after_call)
		apply_call(&path, trace->machine);
	return !ARRAY_PUSH(trace->pending, path);
}

enum progress {
	PROGRESS_ONWARD,
	PROGRESS_RETURNED,
	PROGRESS_LOST,
};

static enum progress jump(const struct trace *trace, struct path *path, uint64_t target)
{
	struct fde_range range;

	path->address = target;
	/* A tail call. */
	return fde_index_at(trace->fdes, target, &range) && range.start == target ? PROGRESS_RETURNED : PROGRESS_ONWARD;
}

static enum progress advance(struct trace *trace, struct path *path)
{
	struct instruction instruction;
	struct fde_range range;
	bool is_new = false;

	if (trace->visited.count >= (trace->function.end ? MAX_EDGE_INSTRUCTIONS : MAX_INSTRUCTIONS) ||
	    !table_insert(&trace->visited, &path->address, &is_new) || !is_new)
		return PROGRESS_LOST;
	/* Code with a table is another function's, reached past a call that never returns. */
	if (fde_index_at(trace->fdes, path->address, &range) && range.end != trace->function.end)
		return PROGRESS_LOST;
	if (!image_decode(trace->fdes->image, path->address, &instruction) ||
	    (trace->function.end && instruction.flow == FLOW_CALL))
		return PROGRESS_LOST;

	apply(path, trace->machine, &instruction);
	switch (instruction.flow) {
	case FLOW_BRANCH:
		if (ARRAY_PUSH(trace->pending, *path))
			return PROGRESS_LOST;
		trace->pending.items[trace->pending.count - 1].address = instruction.target;
		return PROGRESS_ONWARD;
	case FLOW_JUMP:
		return jump(trace, path, instruction.target);
	case FLOW_RETURN:
		return PROGRESS_RETURNED;
	case FLOW_UNKNOWN:
		return PROGRESS_LOST;
	default:
		return PROGRESS_ONWARD;
	}
}

static bool add_step(struct rule *rule, unsigned target, struct value value)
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

/* A path that ran on into the next function fails here: that one's return leaves the stack out of alignment, or takes
 * a link register that the call before it destroyed. */
static bool rule_of_path(const struct path *path, const struct machine *machine, struct rule *ret)
{
	struct value sp = path->registers[machine->sp];
	struct value cfa = add(sp, machine->has_link_register ? 0 : machine->word_bytes);
	struct value pc = machine->has_link_register ? path->registers[machine->return_column] : load(path, sp);

	if (cfa.kind != VALUE_SUM || (cfa.base != machine->sp && !(machine->preserved & REGISTER_BIT(cfa.base))))
		return false;
	if (path->sp_at_call.kind == VALUE_SUM && path->sp_at_call.base == cfa.base &&
	    ((int64_t)cfa.offset - path->sp_at_call.offset) % CALL_ALIGNMENT)
		return false;

	rule_begin(ret, cfa.base, cfa.offset);
	for (unsigned number = 0; number < machine->register_count; number++)
		if (machine->preserved & REGISTER_BIT(number) && !add_step(ret, number, path->registers[number]))
			return false;
	if (equal(path->registers[machine->fp], (struct value){ VALUE_STORED, machine->fp, 0 }))
		ret->flags = RULE_FRAME_POINTER;
	return add_step(ret, RULE_PC, pc);
}

static bool follow_to_return(const struct fde_index *fdes, struct fde_range function, uint64_t address, bool after_call,
			     struct rule *ret)
{
	CLEANUP(trace_release) struct trace trace = trace_of(fdes, function);
	if (!begin(&trace, address, after_call))
		return false;

	while (trace.pending.count) {
		struct path path = trace.pending.items[--trace.pending.count];
		enum progress progress;
		do
			progress = advance(&trace, &path);
		while (progress == PROGRESS_ONWARD);
		if (progress == PROGRESS_RETURNED && rule_of_path(&path, trace.machine, ret))
			return true;
	}
	return false;
}

/* Where on the stack a register's value on entry was stored, relative to the stack pointer on entry. */
static bool find_saved(const struct path *path, const struct machine *machine, unsigned number, int32_t *ret_offset)
{
	for (const struct store *saved = path->stores; saved < path->stores + path->store_count; saved++) {
		if (equal(saved->value, (struct value){ VALUE_SUM, number, 0 }) && saved->slot.kind == VALUE_SUM &&
		    saved->slot.base == machine->sp) {
			*ret_offset = saved->slot.offset;
			return true;
		}
	}
	return false;
}

/* Between its save and its reload a register is taken from the stack even if this path has left it alone, since another
 * path to the same address may not have. */
static bool add_saved_step(const struct path *path, unsigned number, unsigned target, int32_t entry_to_cfa,
			   const struct machine *machine, struct rule *rule)
{
	struct value original = { VALUE_SUM, number, 0 }, sp = path->registers[machine->sp];
	int32_t offset = 0;

	bool is_saved = find_saved(path, machine, number, &offset) && offset > INT32_MIN + entry_to_cfa;
	bool is_popped = is_saved && sp.kind == VALUE_SUM && sp.base == machine->sp && offset < sp.offset;
	bool is_put_away = (is_saved && !is_popped) || path->mislaid & REGISTER_BIT(number);
	if (equal(path->registers[number], original) && (!is_put_away || path->reloaded & REGISTER_BIT(number)))
		return add_step(rule, target, original);
	if (is_saved)
		rule_add_saved(rule, target, RULE_CFA, offset - entry_to_cfa);
	return is_saved;
}

static bool rule_of_prologue(const struct path *path, const struct machine *machine, struct rule *ret)
{
	int32_t entry_to_cfa = machine->has_link_register ? 0 : machine->word_bytes;
	bool linked = equal(load(path, path->registers[machine->fp]), (struct value){ VALUE_SUM, machine->fp, 0 });
	unsigned base = linked ? machine->fp : machine->sp;
	struct value from_entry = path->registers[base];

	if (from_entry.kind != VALUE_SUM || from_entry.base != machine->sp || from_entry.offset > 0 ||
	    from_entry.offset < -INT32_MAX / 2)
		return false;

	rule_begin(ret, base, entry_to_cfa - from_entry.offset);
	ret->flags = linked ? RULE_FRAME_POINTER : 0;
	for (unsigned number = 0; number < machine->register_count; number++)
		if (machine->preserved & REGISTER_BIT(number) &&
		    !add_saved_step(path, number, number, entry_to_cfa, machine, ret))
			return false;
	if (machine->has_link_register)
		return add_saved_step(path, machine->return_column, RULE_PC, entry_to_cfa, machine, ret);
	rule_add_saved(ret, RULE_PC, RULE_CFA, -entry_to_cfa);
	return true;
}

static bool follow_from_start(const struct fde_index *fdes, struct fde_range function, uint64_t start, uint64_t address,
			      struct rule *ret)
{
	CLEANUP(trace_release) struct trace trace = trace_of(fdes, function);
	if (!begin(&trace, start, false))
		return false;

	while (trace.pending.count) {
		struct path path = trace.pending.items[--trace.pending.count];
		do {
			if (path.address == address)
				return rule_of_prologue(&path, trace.machine, ret);
		} while (path.address >= start && advance(&trace, &path) == PROGRESS_ONWARD);
	}
	return false;
}

bool trace_to_return(const struct fde_index *fdes, uint64_t address, bool after_call, struct rule *ret)
{
	return follow_to_return(fdes, (struct fde_range){ 0 }, address, after_call, ret);
}

bool trace_from_start(const struct fde_index *fdes, uint64_t start, uint64_t address, struct rule *ret)
{
	return follow_from_start(fdes, (struct fde_range){ 0 }, start, address, ret);
}

bool trace_near_start(const struct fde_index *fdes, struct fde_range function, uint64_t address, struct rule *ret)
{
	return follow_from_start(fdes, function, function.start, address, ret);
}

bool trace_near_return(const struct fde_index *fdes, struct fde_range function, uint64_t address, struct rule *ret)
{
	return follow_to_return(fdes, function, address, false, ret);
}

bool trace_from_prologue(const struct fde_index *fdes, uint64_t address, struct rule *ret)
{
	uint64_t start = address;

	while (!image_has_idiom(fdes->image, start, IDIOM_FRAME_PROLOGUE))
		if (address - --start > MAX_PROLOGUE_DISTANCE)
			return false;
	return trace_from_start(fdes, start, address, ret) && ret->flags & RULE_FRAME_POINTER;
}

bool trace_frame_is_linked(const struct image *image, uint64_t address)
{
	const struct machine *machine = image->machine;
	struct instruction instruction;

	for (size_t count = 0; count < MAX_PROLOGUE_INSTRUCTIONS && image_decode(image, address, &instruction);
	     count++) {
		for (const struct effect *effect = instruction.effects;
		     effect < instruction.effects + instruction.effect_count; effect++)
			if (effect->value == machine->fp && effect->kind != EFFECT_STORE)
				return effect->kind == EFFECT_LOAD || effect->base != machine->sp;
		if (instruction.flow != FLOW_NEXT)
			return instruction.flow != FLOW_RETURN;
		address += instruction.size;
	}
	return true;
}
