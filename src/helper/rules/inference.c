#include "helper/rules/inference.h"

#include "base/cleanup.h"
#include "base/table.h"
#include "base/units.h"
#include "machine/execution.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_NEAR_INSTRUCTIONS 160
#define MAX_EDGE_INSTRUCTIONS 48
#define MAX_PROLOGUE_INSTRUCTIONS 12
#define MAX_PROLOGUE_DISTANCE (16 * KIB)
#define MAX_FRAMELESS_BYTES 128
#define CALL_ALIGNMENT 16

struct inference {
	const struct fde_index *fdes;
	const struct machine *machine;
	struct fde_range function; /* the one with a table that may be entered; its calls are not followed */
	ARRAY(struct execution) pending;
	struct table visited;
	size_t max_instructions;
	/* Known to have no table. */
	struct fde_range gap;
};

static void inference_release_cleanup(struct inference *inference)
{
	free(inference->pending.items);
	table_release(&inference->visited);
}

static struct inference inference_of(const struct fde_index *fdes, struct fde_range function)
{
	return (struct inference){ fdes, fdes->image->machine, function, .visited = TABLE_OF(uint64_t, bool),
				   .max_instructions = function.end ? MAX_EDGE_INSTRUCTIONS : MAX_INSTRUCTIONS };
}

static bool begin(struct inference *inference, uint64_t address, bool after_call)
{
	struct execution execution;

	execution_begin(&execution, inference->machine, address, after_call);
	return !ARRAY_PUSH(inference->pending, execution);
}

enum progress {
	PROGRESS_ONWARD,
	PROGRESS_RETURNED,
	PROGRESS_LOST,
};

static enum progress jump(const struct inference *inference, struct execution *execution, uint64_t target)
{
	struct fde_range range;

	execution->address = target;
	/* A tail call. */
	return fde_index_at(inference->fdes, target, &range) && range.start == target ? PROGRESS_RETURNED
										      : PROGRESS_ONWARD;
}

static bool is_in_other_function(struct inference *inference, uint64_t address)
{
	struct fde_range next = { UINT64_MAX, UINT64_MAX };

	if (address >= inference->gap.start && address < inference->gap.end)
		return false;
	if (fde_index_from(inference->fdes, address, &next) && next.start <= address)
		return next.end != inference->function.end;
	inference->gap = (struct fde_range){ address, next.start };
	return false;
}

static enum progress advance(struct inference *inference, struct execution *execution)
{
	struct instruction instruction;
	bool is_new = false;

	if (inference->visited.count >= inference->max_instructions ||
	    !table_insert(&inference->visited, &execution->address, &is_new) || !is_new)
		return PROGRESS_LOST;
	/* Code with a table is another function's, reached past a call that never returns. */
	if (is_in_other_function(inference, execution->address))
		return PROGRESS_LOST;
	if (!image_decode(inference->fdes->image, execution->address, &instruction) ||
	    (inference->function.end && instruction.flow == FLOW_CALL))
		return PROGRESS_LOST;

	execution_apply(execution, inference->machine, &instruction);
	switch (instruction.flow) {
	case FLOW_BRANCH:
		if (ARRAY_PUSH(inference->pending, *execution))
			return PROGRESS_LOST;
		inference->pending.items[inference->pending.count - 1].address = instruction.target;
		return PROGRESS_ONWARD;
	case FLOW_JUMP:
		return jump(inference, execution, instruction.target);
	case FLOW_RETURN:
		return PROGRESS_RETURNED;
	case FLOW_UNKNOWN:
		return PROGRESS_LOST;
	default:
		return PROGRESS_ONWARD;
	}
}

/* A path that ran on into the next function fails here: that one's return leaves the stack out of alignment, or takes
 * a link register that the call before it destroyed. */
static bool rule_of_execution(const struct execution *execution, const struct machine *machine, struct rule *ret)
{
	struct value sp = execution->registers[machine->sp];
	struct value cfa = value_add(sp, machine->has_link_register ? 0 : machine->word_bytes);
	struct value pc = machine->has_link_register ? execution->registers[machine->return_column]
						     : execution_load(execution, sp);

	if (cfa.kind != VALUE_SUM || (cfa.base != machine->sp && !(machine->preserved & REGISTER_BIT(cfa.base))))
		return false;
	if (execution->sp_at_call.kind == VALUE_SUM && execution->sp_at_call.base == cfa.base &&
	    ((int64_t)cfa.offset - execution->sp_at_call.offset) % CALL_ALIGNMENT)
		return false;

	rule_begin(ret, cfa.base, cfa.offset);
	for (unsigned number = 0; number < machine->register_count; number++)
		if (machine->preserved & REGISTER_BIT(number) &&
		    !value_add_step(ret, number, execution->registers[number]))
			return false;
	if (value_equal(execution->registers[machine->fp], (struct value){ VALUE_STORED, machine->fp, 0 }))
		ret->flags = RULE_FRAME_POINTER;
	return value_add_step(ret, RULE_PC, pc);
}

static bool follow_to_return(struct inference start, uint64_t address, bool after_call, struct rule *ret)
{
	CLEANUP(inference_release) struct inference inference = start;
	if (!begin(&inference, address, after_call))
		return false;

	while (inference.pending.count) {
		struct execution execution = inference.pending.items[--inference.pending.count];
		enum progress progress;
		do
			progress = advance(&inference, &execution);
		while (progress == PROGRESS_ONWARD);
		if (progress == PROGRESS_RETURNED && rule_of_execution(&execution, inference.machine, ret))
			return true;
	}
	return false;
}

/* Where on the stack a register's value on entry was stored, relative to the stack pointer on entry. */
static bool find_saved(const struct execution *execution, const struct machine *machine, unsigned number,
		       int32_t *ret_offset)
{
	for (const struct store *saved = execution->stores; saved < execution->stores + execution->store_count;
	     saved++) {
		if (value_equal(saved->value, (struct value){ VALUE_SUM, number, 0 }) &&
		    saved->slot.kind == VALUE_SUM && saved->slot.base == machine->sp) {
			*ret_offset = saved->slot.offset;
			return true;
		}
	}
	return false;
}

/* Between its save and its reload a register is taken from the stack even if this path has left it alone, since another
 * path to the same address may not have. */
static bool add_saved_step(const struct execution *execution, unsigned number, unsigned target, int32_t entry_to_cfa,
			   const struct machine *machine, struct rule *rule)
{
	struct value original = { VALUE_SUM, number, 0 }, sp = execution->registers[machine->sp];
	int32_t offset = 0;

	bool is_saved = find_saved(execution, machine, number, &offset) && offset > INT32_MIN + entry_to_cfa;
	bool is_popped = is_saved && sp.kind == VALUE_SUM && sp.base == machine->sp && offset < sp.offset;
	bool is_put_away = (is_saved && !is_popped) || execution->mislaid & REGISTER_BIT(number);
	if (value_equal(execution->registers[number], original) &&
	    (!is_put_away || execution->reloaded & REGISTER_BIT(number)))
		return value_add_step(rule, target, original);
	if (is_saved)
		rule_add_saved(rule, target, RULE_CFA, offset - entry_to_cfa);
	return is_saved;
}

static bool is_linked(const struct execution *execution, const struct machine *machine)
{
	return value_equal(execution_load(execution, execution->registers[machine->fp]),
			   (struct value){ VALUE_SUM, machine->fp, 0 });
}

static bool rule_of_prologue(const struct execution *execution, const struct machine *machine, struct rule *ret)
{
	int32_t entry_to_cfa = machine->has_link_register ? 0 : machine->word_bytes;
	bool linked = is_linked(execution, machine);
	unsigned base = linked ? machine->fp : machine->sp;
	struct value from_entry = execution->registers[base];

	if (from_entry.kind != VALUE_SUM || from_entry.base != machine->sp || from_entry.offset > 0 ||
	    from_entry.offset < -INT32_MAX / 2)
		return false;

	rule_begin(ret, base, entry_to_cfa - from_entry.offset);
	ret->flags = linked ? RULE_FRAME_POINTER : 0;
	for (unsigned number = 0; number < machine->register_count; number++)
		if (machine->preserved & REGISTER_BIT(number) &&
		    !add_saved_step(execution, number, number, entry_to_cfa, machine, ret))
			return false;
	if (machine->has_link_register)
		return add_saved_step(execution, machine->return_column, RULE_PC, entry_to_cfa, machine, ret);
	rule_add_saved(ret, RULE_PC, RULE_CFA, -entry_to_cfa);
	return true;
}

/* Looks for the return address from the top of the stack down, and then in the registers. */
static bool rule_of_generated(const struct execution *execution, const struct machine *machine, struct rule *ret)
{
	struct value sp = execution->registers[machine->sp];
	struct value pc = machine->has_link_register ? (struct value){ VALUE_SUM, machine->return_column, 0 }
						     : (struct value){ VALUE_STORED, machine->sp, 0 };

	if (is_linked(execution, machine)) {
		machine_frame_pointer_rule(machine, ret);
		return true;
	}
	if (!value_equal(execution->registers[machine->fp], (struct value){ VALUE_SUM, machine->fp, 0 }))
		return false;

	for (int32_t depth = 0; depth < MAX_FRAMELESS_BYTES; depth += machine->word_bytes) {
		if (value_equal(execution_load(execution, value_add(sp, depth)), pc)) {
			rule_begin(ret, machine->sp, depth + machine->word_bytes);
			rule_add_saved(ret, RULE_PC, RULE_CFA, -machine->word_bytes);
			return true;
		}
	}
	for (unsigned number = 0; number < machine->register_count; number++) {
		if (value_equal(execution->registers[number], pc)) {
			rule_begin(ret, machine->sp, 0);
			rule_add_value(ret, RULE_PC, number, 0);
			return true;
		}
	}
	return false;
}

static bool follow_from_start(const struct fde_index *fdes, struct fde_range function, uint64_t start, uint64_t address,
			      bool (*make_rule)(const struct execution *, const struct machine *, struct rule *),
			      struct rule *ret)
{
	CLEANUP(inference_release) struct inference inference = inference_of(fdes, function);
	if (!begin(&inference, start, false))
		return false;

	while (inference.pending.count) {
		struct execution execution = inference.pending.items[--inference.pending.count];
		do {
			if (execution.address == address)
				return make_rule(&execution, inference.machine, ret);
		} while (execution.address >= start && advance(&inference, &execution) == PROGRESS_ONWARD);
	}
	return false;
}

bool infer_to_return(const struct fde_index *fdes, uint64_t address, bool after_call, struct rule *ret)
{
	return follow_to_return(inference_of(fdes, (struct fde_range){ 0 }), address, after_call, ret);
}

bool infer_to_near_return(const struct fde_index *fdes, uint64_t address, struct rule *ret)
{
	struct inference inference = inference_of(fdes, (struct fde_range){ 0 });

	inference.max_instructions = MAX_NEAR_INSTRUCTIONS;
	return follow_to_return(inference, address, false, ret);
}

bool infer_from_start(const struct fde_index *fdes, uint64_t start, uint64_t address, struct rule *ret)
{
	return follow_from_start(fdes, (struct fde_range){ 0 }, start, address, rule_of_prologue, ret);
}

bool infer_generated(const struct fde_index *fdes, uint64_t start, uint64_t address, struct rule *ret)
{
	return follow_from_start(fdes, (struct fde_range){ 0 }, start, address, rule_of_generated, ret);
}

bool infer_near_start(const struct fde_index *fdes, struct fde_range function, uint64_t address, struct rule *ret)
{
	return follow_from_start(fdes, function, function.start, address, rule_of_prologue, ret);
}

bool infer_near_return(const struct fde_index *fdes, struct fde_range function, uint64_t address, struct rule *ret)
{
	return follow_to_return(inference_of(fdes, function), address, false, ret);
}

bool infer_from_prologue(const struct fde_index *fdes, uint64_t address, struct rule *ret)
{
	uint64_t start = address;

	while (!image_has_idiom(fdes->image, start, IDIOM_FRAME_PROLOGUE))
		if (address - --start > MAX_PROLOGUE_DISTANCE)
			return false;
	return infer_from_start(fdes, start, address, ret) && ret->flags & RULE_FRAME_POINTER;
}

bool infer_frame_is_linked(const struct image *image, uint64_t address)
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
