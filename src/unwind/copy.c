/* The walk over a copy of the stack. */

#include "object/object.h"
#include "unwind/cursor.h"
#include "unwind/edge.h"
#include "unwind/walk.h"

static uint64_t word_at(const struct cursor *cursor, uint64_t address)
{
	uint64_t word = 0;

	cursor_load(cursor, address, cursor->machine->word_bytes, &word);
	return word;
}

/* Follows the frame pointers through the copy as the kernel did, to see which entry of its chain belongs to fp.
 * 0 if none does. */
static size_t find_in_chain(const struct walk *walk, const struct cursor *cursor, uint64_t fp)
{
	const struct unwind_input *input = walk->input;
	struct cursor leaf;

	cursor_init(&leaf, walk->machine, input->registers, &input->stack);
	uint64_t link = cursor_value(&leaf, walk->machine->fp);
	for (size_t index = 1; index < input->chain_count && link; index++, link = word_at(cursor, link))
		if (link == fp)
			return index;
	return 0;
}

static bool is_return_address(const struct walk *walk, uint64_t address)
{
	const struct rule *rule;

	struct unwind_code code = walk->input->find_code(address - 1, walk->input->context);
	if (code.kind == UNWIND_CODE_JIT)
		return true;
	return code.object && !object_rule(code.object, code.offset, true, &rule) &&
	       !(rule->flags & RULE_AFTER_NO_CALL);
}

/* Where a JIT's instructions do not show whether the frame pointer is still the caller's, the stack may: that lies just
 * below the return address, pushed or left from the last push. */
static bool find_frameless_rule(const struct walk *walk, const struct cursor *cursor, struct rule *ret)
{
	const struct machine *machine = walk->machine;
	uint64_t sp = cursor_value(cursor, machine->sp), fp = cursor_value(cursor, machine->fp);
	int32_t word = machine->word_bytes, depth = word_at(cursor, sp) == fp ? word : 0;

	if (walk->at_return || machine->has_link_register || fp == sp)
		return false;

	/* V8 leaves no stale words in a frame, and its bytecode handlers never make one. */
	bool has_mark = word_at(cursor, sp + depth - word) == fp;
	if ((!has_mark && !walk->rule) || !is_return_address(walk, word_at(cursor, sp + depth)))
		return false;

	rule_begin(ret, machine->sp, depth + word);
	rule_add_saved(ret, RULE_PC, RULE_CFA, -word);
	return true;
}

static bool is_new_thread(const struct walk *walk, const struct cursor *cursor, const struct rule *rule)
{
	const struct machine *machine = walk->machine;

	if (walk->result->count > 1)
		return false;
	if (rule->flags & RULE_AFTER_CLONE)
		return cursor->values[machine->result] == 0;
	return machine->is_new_thread && rule->cfa.base == machine->sp && rule->cfa.operand == 0 &&
	       machine->is_new_thread(cursor->values);
}

static uint64_t undo_probe(const struct walk *walk, const struct slots *slots, uint64_t pc)
{
	const struct unwind_input *input = walk->input;
	uint64_t slot = walk->machine->has_link_register ? slots->cfa : slots->return_address;

	for (size_t i = 0; i < input->probe_count; i++)
		if (input->probes[i].slot == slot && input->find_code(pc, input->context).kind != UNWIND_CODE_FILE)
			return input->probes[i].return_address;
	return pc;
}

static enum unwind_end end_of_fault(const struct walk *walk, const struct cursor *cursor, enum fault fault)
{
	const struct unwind_stack *stack = cursor->stack;
	uint64_t sp = walk_frame(walk)->sp;

	if (fault == FAULT_EXPRESSION)
		return UNWIND_END_BAD_RULE;
	if (fault == FAULT_UNKNOWN_REGISTER)
		return UNWIND_END_NO_FRAME_POINTER;
	if (!walk->at_return && walk->result->count > 1 && sp - stack->start > stack->size)
		return UNWIND_END_STACK_SWITCH;
	return fault == FAULT_PAST_COPY ? UNWIND_END_PAST_COPY : UNWIND_END_BAD_STACK;
}

/* A step by frame pointer says nothing of the other registers. */
static void forget_all_but_frame(struct cursor *cursor)
{
	const struct machine *machine = cursor->machine;

	for (unsigned number = 0; number < machine->register_count; number++)
		if (number != machine->fp && (number != machine->sp || machine->has_link_register))
			cursor_forget(cursor, number);
}

static enum unwind_end add_caller(struct walk *walk, const struct cursor *cursor, uint64_t pc, unsigned flags)
{
	const struct unwind_frame *callee = walk_frame(walk);

	enum unwind_end end = walk_add_caller(walk, pc, flags);
	if (walk_frame(walk) != callee) {
		walk_frame(walk)->sp = cursor_value(cursor, walk->machine->sp);
		walk_frame(walk)->fp = cursor_value(cursor, walk->machine->fp);
	}
	return end;
}

static enum unwind_end apply(struct walk *walk, struct cursor *cursor, const struct rule *rule)
{
	const struct machine *machine = walk->machine;
	struct unwind_frame *frame = walk_frame(walk);
	uint64_t fp = cursor_value(cursor, machine->fp);
	unsigned flags = rule->flags;
	struct slots slots;

	enum fault fault = cursor_step(cursor, rule, &slots);
	frame->keeps_frame_pointer = flags & RULE_FRAME_POINTER && fp && slots.frame_pointer == fp;
	if (fault) {
		size_t next = frame->keeps_frame_pointer ? find_in_chain(walk, cursor, fp) : 0;
		enum unwind_end end = end_of_fault(walk, cursor, fault);
		if (!next)
			return end;
		enum unwind_end chain_end = walk_chain(walk, next);
		return chain_end == UNWIND_END_ROOT || end != UNWIND_END_PAST_COPY ? chain_end : end;
	}

	/* A caller's frame is further up, unless the way to it changes stacks. This is also what ends a loop. */
	bool may_switch = flags & (RULE_INTERRUPTS | RULE_ONLY_FRAME_POINTER);
	uint64_t sp = cursor_value(cursor, machine->sp);
	if (sp < walk->floor + walk->at_return && !(may_switch && sp != walk->floor))
		return UNWIND_END_BAD_STACK;
	frame->cfa = walk->floor = sp;
	if (flags & RULE_ONLY_FRAME_POINTER)
		forget_all_but_frame(cursor);

	return add_caller(walk, cursor, undo_probe(walk, &slots, cursor->values[RULE_PC]), flags);
}

static enum unwind_end take_hook_step(struct walk *walk, struct cursor *cursor, const struct unwind_caller *caller)
{
	const struct machine *machine = walk->machine;

	if (caller->sp < walk->floor + walk->at_return)
		return UNWIND_END_BAD_STACK;
	walk_frame(walk)->cfa = walk->floor = caller->sp;

	cursor->known = 0;
	cursor_set(cursor, RULE_PC, caller->pc & machine->address_mask);
	cursor_set(cursor, machine->sp, caller->sp);
	if (caller->fp)
		cursor_set(cursor, machine->fp, caller->fp);
	return add_caller(walk, cursor, cursor->values[RULE_PC], 0);
}

static enum edge find_edge(const struct walk *walk, struct rule *ret)
{
	const struct unwind_input *input = walk->input;

	if (walk->result->count > 1)
		return EDGE_UNKNOWN;
	return edge_find_rule(walk->machine, (struct code){ input->code, 0, input->code_bytes, input->registers->pc },
			      ret);
}

static enum unwind_end step_generated(struct walk *walk, struct cursor *cursor)
{
	uint64_t fp = cursor_value(cursor, walk->machine->fp);
	const struct unwind_input *input = walk->input;
	struct unwind_caller caller = { 0 };
	struct rule rule;

	enum unwind_step step =
		input->step ? input->step(cursor, walk_frame(walk), walk->at_return, &caller, input->step_context)
			    : UNWIND_STEP_DECLINED;
	if (step != UNWIND_STEP_DECLINED)
		return step == UNWIND_STEP_TAKEN ? take_hook_step(walk, cursor, &caller) : caller.end;

	enum edge edge = find_edge(walk, &rule);
	if (edge != EDGE_FOUND && (fp % walk->machine->word_bytes || fp < walk->floor))
		return UNWIND_END_NO_FRAME_POINTER;
	if (edge == EDGE_NONE || (edge == EDGE_UNKNOWN && !find_frameless_rule(walk, cursor, &rule)))
		machine_frame_pointer_rule(walk->machine, &rule);

	/* The search may have emptied the cache that held the frame's own rule, of which there is no more need. */
	walk->rule = NULL;
	return apply(walk, cursor, &rule);
}

void unwind_copy(const struct unwind_input *input, struct unwind_result *ret)
{
	struct cursor cursor;
	struct walk walk;

	enum unwind_end end = walk_begin(&walk, input, input->registers->pc, ret);
	cursor_init(&cursor, walk.machine, input->registers, &input->stack);

	walk.floor = cursor_value(&cursor, walk.machine->sp);
	if (ret->count) {
		ret->frames[0].sp = walk.floor;
		ret->frames[0].fp = cursor_value(&cursor, walk.machine->fp);
	}

	while (end == WALK_ON) {
		if (walk_in_generated_code(&walk))
			end = step_generated(&walk, &cursor);
		else if (is_new_thread(&walk, &cursor, walk.rule))
			end = UNWIND_END_ROOT;
		else
			end = apply(&walk, &cursor, walk.rule);
	}
	walk_finish(&walk, end);
}
