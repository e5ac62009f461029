#include "unwind/edge.h"

#include "machine/execution.h"

#define MAX_INSTRUCTIONS 20
#define MAX_PATHS 3
/* HotSpot sets the frame pointer in two instructions. */
#define INSTRUCTIONS_TO_LINK 2

struct search {
	const struct machine *machine;
	struct code code;
	size_t instructions_left;
	bool dispatches;
	size_t pending_count;
	struct execution pending[MAX_PATHS];
};

static bool decode_next(struct search *search, const struct execution *execution, struct instruction *ret)
{
	struct code code = search->code;
	uint64_t done = execution->address - code.address;

	if (done >= code.after || !search->instructions_left)
		return false;
	search->instructions_left--;
	return search->machine->decode((struct code){ code.bytes + done, done, code.after - done, execution->address },
				       ret);
}

static bool keeps_register(const struct execution *execution, unsigned number)
{
	return value_equal(execution->registers[number], (struct value){ VALUE_SUM, number, 0 });
}

static enum edge make_rule(struct value cfa, struct value pc, struct rule *ret)
{
	if (cfa.kind != VALUE_SUM)
		return EDGE_UNKNOWN;
	rule_begin(ret, cfa.base, cfa.offset);
	return value_add_step(ret, RULE_PC, pc) ? EDGE_FOUND : EDGE_UNKNOWN;
}

static enum edge rule_of_return(const struct execution *execution, const struct machine *machine, struct rule *ret)
{
	struct value sp = execution->registers[machine->sp];

	if (machine->has_link_register)
		return make_rule(sp, execution->registers[machine->return_column], ret);
	return make_rule(value_add(sp, machine->word_bytes), execution_load(execution, sp), ret);
}

/* The path has just changed the frame pointer: to the caller's, or to the frame that is being made. */
static enum edge rule_of_link(struct search *search, struct execution *execution, struct rule *ret)
{
	const struct machine *machine = search->machine;
	struct instruction instruction;

	for (int count = 1; count < INSTRUCTIONS_TO_LINK; count++)
		if (decode_next(search, execution, &instruction) && instruction.flow == FLOW_NEXT)
			execution_apply(execution, machine, &instruction);

	struct value fp = execution->registers[machine->fp];
	if (fp.kind == VALUE_STORED)
		rule_begin(ret, fp.base, fp.offset);
	if (fp.kind != VALUE_SUM)
		return fp.kind == VALUE_STORED ? EDGE_RESTORES : EDGE_UNKNOWN;

	enum edge edge = make_rule(value_add(fp, 2 * machine->word_bytes),
				   execution_load(execution, value_add(fp, machine->word_bytes)), ret);
	return edge == EDGE_FOUND && value_add_step(ret, machine->fp, execution_load(execution, fp)) ? EDGE_FOUND
												     : EDGE_UNKNOWN;
}

static enum edge follow(struct search *search, struct execution *execution, struct rule *ret)
{
	const struct machine *machine = search->machine;
	struct instruction instruction;

	while (decode_next(search, execution, &instruction)) {
		search->dispatches |= instruction.is_indirect_jump;
		if (instruction.flow == FLOW_UNKNOWN || instruction.is_indirect_jump)
			break;
		if (instruction.flow == FLOW_CALL)
			return EDGE_CALLS;
		if (instruction.flow == FLOW_RETURN)
			return rule_of_return(execution, machine, ret);

		execution_apply(execution, machine, &instruction);
		if (!keeps_register(execution, machine->fp))
			return rule_of_link(search, execution, ret);
		if (instruction.flow == FLOW_JUMP)
			execution->address = instruction.target;
		if (instruction.flow == FLOW_BRANCH && search->pending_count < MAX_PATHS &&
		    instruction.target - search->code.address < search->code.after) {
			search->pending[search->pending_count] = *execution;
			search->pending[search->pending_count++].address = instruction.target;
		}
	}
	return EDGE_UNKNOWN;
}

enum edge edge_find_rule(const struct machine *machine, struct code code, struct rule *ret)
{
	enum edge edge = EDGE_UNKNOWN;
	struct search search;

	if (!machine->decode)
		return edge;

	search.machine = machine;
	search.code = code;
	search.instructions_left = MAX_INSTRUCTIONS;
	search.dispatches = false;
	search.pending_count = 1;
	execution_begin(search.pending, machine, code.address, false);
	while (edge == EDGE_UNKNOWN && search.pending_count) {
		struct execution execution = search.pending[--search.pending_count];
		edge = follow(&search, &execution, ret);
	}
	return edge == EDGE_UNKNOWN && search.dispatches ? EDGE_DISPATCHES : edge;
}
