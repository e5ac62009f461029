#include "helper/flow/flow.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"

/* jemalloc takes about a fifth of this. */
#define MAX_INSTRUCTIONS 1000000
#define MAX_CALL_DEPTH 200

struct call {
	uint64_t return_address;
	/* 0 if the call is indirect. */
	uint64_t target;
};

/* All that runs between a call of one address and its return, but for further calls: cold parts and tail calls too. */
struct body {
	ARRAY(struct call) calls;
	ARRAY(struct flow_exit) exits;
	bool is_complete;
	bool has_tail_call;
	bool has_bad_code;
	bool is_visited;
};

struct graph {
	const struct fde_index *fdes;
	const struct flow_question *question;
	/* An address to its struct body *. */
	struct table bodies;
	size_t instructions;
};

struct walk {
	struct body *body;
	uint64_t start;
	unsigned depth;
	ARRAY(uint64_t) pending;
	struct table seen;
	/* The starts of the functions whose every instruction is pending or seen. */
	struct table swept;
};

static int find_body(struct graph *graph, uint64_t address, unsigned depth, struct body **ret);

static bool is_entry(const struct graph *graph, uint64_t address)
{
	for (size_t i = 0; i < graph->question->entry_count; i++)
		if (graph->question->entries[i] == address)
			return true;
	return false;
}

/* One that is still being read is part of a recursion. */
static bool may_return(const struct body *body)
{
	return !body->is_complete || body->exits.count || body->has_tail_call || body->has_bad_code;
}

static int decode(struct graph *graph, uint64_t address, struct instruction *ret)
{
	struct code code = image_code(graph->fdes->image, address);

	if (++graph->instructions > MAX_INSTRUCTIONS)
		return -E2BIG;
	/* Zeroes are padding, though x86 has an instruction that is spelt so. */
	if (code.after >= sizeof(uint32_t) && !memcmp(code.bytes, "\0\0\0", sizeof(uint32_t)))
		return -EILSEQ;
	return image_decode(graph->fdes->image, address, ret) ? 0 : -EILSEQ;
}

/* A switch statement can jump to any instruction of its function. */
static int sweep_function(struct graph *graph, struct walk *walk, uint64_t address)
{
	struct fde_range function;
	struct instruction instruction;
	bool is_new;

	if (!fde_index_at(graph->fdes, address, &function))
		return 0;
	if (!table_insert(&walk->swept, &function.start, &is_new))
		return -ENOMEM;

	for (address = function.start; is_new && address < function.end; address += instruction.size) {
		int err = decode(graph, address, &instruction) ?: ARRAY_PUSH(walk->pending, address);
		if (err)
			return err;
	}
	return 0;
}

/* What follows a call that never returns is padding or another function. */
static int follow_call(struct graph *graph, struct walk *walk, uint64_t address, const struct instruction *instruction)
{
	uint64_t next = address + instruction->size;
	struct body *callee = NULL;
	struct fde_range function;

	if (fde_index_at(graph->fdes, address, &function) && next >= function.end)
		return 0;

	int err = instruction->target ? find_body(graph, instruction->target, walk->depth + 1, &callee) : 0;
	if (err || (callee && !may_return(callee)))
		return err;
	return ARRAY_PUSH(walk->body->calls, (struct call){ next, instruction->target })
		       ?: ARRAY_PUSH(walk->pending, next);
}

/* Whether the code is a stub of the PLT: a few instructions, and then a jump through the GOT. */
static bool is_stub(struct graph *graph, uint64_t address)
{
	enum {
		MAX_STUB_INSTRUCTIONS = 6
	};
	struct instruction instruction;

	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && !decode(graph, address, &instruction); i++) {
		if (instruction.flow != FLOW_NEXT)
			return instruction.flow == FLOW_RETURN && instruction.is_indirect_jump;
		if (instruction.clobbers & graph->fdes->image->machine->preserved)
			return false;
		address += instruction.size;
	}
	return false;
}

static int add_exit(struct body *body, uint64_t address, enum flow_exit_kind kind)
{
	body->has_tail_call |= kind == FLOW_EXIT_JUMP;
	return ARRAY_PUSH(body->exits, (struct flow_exit){ .address = address, .kind = kind });
}

static int follow_jump(struct graph *graph, struct walk *walk, uint64_t address, uint64_t target)
{
	struct fde_range function;
	bool is_local =
		fde_index_at(graph->fdes, address, &function) && function.start <= target && target < function.end;

	/* The jump is the exit, not the stub, which the rest of the file uses too. */
	if (target == graph->question->memset_address || (!is_local && is_stub(graph, target)))
		return add_exit(walk->body, address, FLOW_EXIT_JUMP);
	return ARRAY_PUSH(walk->pending, target);
}

static int step(struct graph *graph, struct walk *walk, uint64_t address)
{
	struct instruction instruction;

	int err = decode(graph, address, &instruction);
	if (err)
		return err;
	walk->body->has_tail_call |= address != walk->start && is_entry(graph, address);

	switch (instruction.flow) {
	case FLOW_NEXT:
		return ARRAY_PUSH(walk->pending, address + instruction.size);
	case FLOW_CALL:
		return follow_call(graph, walk, address, &instruction);
	case FLOW_BRANCH:
		return ARRAY_PUSH(walk->pending, address + instruction.size)
			       ?: ARRAY_PUSH(walk->pending, instruction.target);
	case FLOW_JUMP:
		return follow_jump(graph, walk, address, instruction.target);
	case FLOW_RETURN:
		return add_exit(walk->body, address, instruction.is_indirect_jump ? FLOW_EXIT_JUMP : FLOW_EXIT_RETURN);
	case FLOW_UNKNOWN:
		break;
	}
	walk->body->has_tail_call |= instruction.is_indirect_jump;
	return instruction.is_indirect_jump ? sweep_function(graph, walk, address) : 0;
}

static int read_body(struct graph *graph, struct body *body, uint64_t start, unsigned depth)
{
	struct walk walk = { body, start, depth, .seen = TABLE_OF(uint64_t, bool), .swept = TABLE_OF(uint64_t, bool) };
	int err = ARRAY_PUSH(walk.pending, start);

	while (!err && walk.pending.count) {
		uint64_t address = walk.pending.items[--walk.pending.count];
		bool is_new = false;

		err = !table_insert(&walk.seen, &address, &is_new) ? -ENOMEM : is_new ? step(graph, &walk, address) : 0;
		if (err == -EILSEQ) {
			body->has_bad_code = true;
			err = 0;
		}
	}
	body->is_complete = true;
	free(walk.pending.items);
	table_release(&walk.seen);
	table_release(&walk.swept);
	return err;
}

static int find_body(struct graph *graph, uint64_t address, unsigned depth, struct body **ret)
{
	struct body **slot = table_insert(&graph->bodies, &address, NULL);

	if (!slot)
		return -ENOMEM;
	if (*slot) {
		*ret = *slot;
		return 0;
	}
	if (depth > MAX_CALL_DEPTH)
		return -E2BIG;

	*ret = *slot = calloc(1, sizeof(**slot));
	return *ret ? read_body(graph, *ret, address, depth) : -ENOMEM;
}

static struct body *known_body(const struct graph *graph, uint64_t address)
{
	struct body **slot = table_find(&graph->bodies, &address);
	return slot ? *slot : NULL;
}

static int add_inner_call(struct flow_facts *facts, uint64_t return_address)
{
	size_t at = 0;

	while (at < facts->inner_call_count && facts->inner_calls[at] < return_address)
		at++;
	if (at < facts->inner_call_count && facts->inner_calls[at] == return_address)
		return 0;
	if (facts->inner_call_count == FLOW_MAX_INNER_CALLS)
		return -E2BIG;

	memmove(facts->inner_calls + at + 1, facts->inner_calls + at,
		(facts->inner_call_count++ - at) * sizeof(*facts->inner_calls));
	facts->inner_calls[at] = return_address;
	return 0;
}

/* Calls that never return are not in the graph. Through them, an error message would lead into all of stdio, whose
 * own allocations would then be taken for the allocator's. */
static int add_inner_calls(const struct graph *graph, struct body *entry, struct flow_facts *facts)
{
	ARRAY(struct body *) pending = { 0 };
	int err = ARRAY_PUSH(pending, entry);

	while (!err && pending.count) {
		struct body *body = pending.items[--pending.count];
		if (TAKE_OR(body->is_visited, true))
			continue;
		ARRAY_FOREACH(call, body->calls) {
			struct body *callee = known_body(graph, call->target);
			if (!err && (!callee || callee->has_tail_call || is_entry(graph, call->target)))
				err = add_inner_call(facts, call->return_address);
			if (!err && callee)
				err = ARRAY_PUSH(pending, callee);
		}
	}
	free(pending.items);
	return err;
}

static int add_exits(const struct body *body, size_t entry, struct flow_facts *facts)
{
	ARRAY_FOREACH(exit, body->exits) {
		size_t at = 0;
		while (at < facts->exit_count && facts->exits[at].address != exit->address)
			at++;
		if (at == FLOW_MAX_EXITS)
			return -E2BIG;
		if (at == facts->exit_count)
			facts->exits[facts->exit_count++] = *exit;
		facts->exits[at].entries |= UINT32_C(1) << entry;
	}
	return 0;
}

static int add_entry(struct graph *graph, size_t entry, struct flow_facts *facts)
{
	struct body *body;

	int err = find_body(graph, graph->question->entries[entry], 0, &body);
	if (err || body->has_bad_code)
		return err ?: -EILSEQ;

	facts->tail_callers |= (uint32_t)body->has_tail_call << entry;
	return add_exits(body, entry, facts) ?: add_inner_calls(graph, body, facts);
}

int flow_follow(const struct fde_index *fdes, const struct flow_question *question, struct flow_facts *ret)
{
	struct graph graph = { fdes, question, TABLE_OF(uint64_t, struct body *), 0 };
	int err = question->entry_count > FLOW_MAX_ENTRIES ? -E2BIG : 0;

	memset(ret, 0, sizeof(*ret));
	for (size_t entry = 0; !err && entry < question->entry_count; entry++)
		err = add_entry(&graph, entry, ret);

	TABLE_FOREACH(struct body *, slot, &graph.bodies) {
		if (!*slot)
			continue;
		free((*slot)->calls.items);
		free((*slot)->exits.items);
		free(*slot);
	}
	table_release(&graph.bodies);
	return err;
}
