/* The walk over a copy of the stack. */

#include "base/units.h"
#include "unwind/cursor.h"
#include "unwind/generated.h"
#include "unwind/walk.h"

/* A frame pointer that leads further than this has left the stack. */
#define MAX_FRAME_BYTES (4 * MIB)
/* Linux maps nothing below this. */
#define MIN_STACK_ADDRESS (4 * KIB)

/* Follows the frame pointers through the copy as the kernel did, to see which entry of its chain belongs to fp.
 * 0 if none does. */
static size_t find_in_chain(const struct walk *walk, const struct cursor *cursor, uint64_t fp)
{
	const struct unwind_input *input = walk->input;
	struct cursor leaf;

	cursor_init(&leaf, walk->machine, input->registers, &input->stack);
	uint64_t link = cursor_value(&leaf, walk->machine->fp);
	for (size_t index = 1; index < input->chain_count && link; index++, link = cursor_word(cursor, link))
		if (link == fp)
			return index;
	return 0;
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

/* Whether the word that a rule could not read is beyond the first stack, rather than beyond the copy of it. */
static bool is_on_other_stack(const struct walk *walk, const struct cursor *cursor, const struct rule *rule,
			      uint64_t address)
{
	const struct machine *machine = walk->machine;

	if (cursor_find_stack(cursor, walk->floor) != cursor->stack)
		return walk->result->count > 1;
	if (rule->cfa.base == machine->sp)
		return false;
	return address - walk->floor > MAX_FRAME_BYTES ||
	       (rule->cfa.base != machine->fp && !(rule->flags & RULE_FRAME_POINTER));
}

static enum unwind_end end_of_fault(struct walk *walk, const struct cursor *cursor, const struct rule *rule,
				    enum fault fault)
{
	if (fault == FAULT_EXPRESSION)
		return UNWIND_END_BAD_RULE;
	if (fault == FAULT_UNKNOWN_REGISTER)
		return UNWIND_END_NO_FRAME_POINTER;
	if (*cursor->first_miss >= MIN_STACK_ADDRESS && is_on_other_stack(walk, cursor, rule, *cursor->first_miss)) {
		walk->result->wanted_address = *cursor->first_miss;
		return UNWIND_END_STACK_SWITCH;
	}
	return fault == FAULT_PAST_COPY ? UNWIND_END_PAST_COPY : UNWIND_END_BAD_STACK;
}

/* A caller's frame is further up, unless the way to it changes stacks. This is also what ends a loop. */
static bool may_be_caller(const struct walk *walk, const struct cursor *cursor, unsigned flags, bool is_from_sp)
{
	uint64_t sp = cursor_value(cursor, walk->machine->sp);

	if (sp >= walk->floor + walk->at_return)
		return true;
	if (flags & (RULE_INTERRUPTS | RULE_ONLY_FRAME_POINTER))
		return sp != walk->floor;
	return !is_from_sp && cursor_find_stack(cursor, sp) != cursor_find_stack(cursor, walk->floor);
}

static void note_stack_used(struct walk *walk, const struct cursor *cursor, uint64_t address)
{
	const struct unwind_stack *stack = cursor_find_stack(cursor, address);

	if (stack && stack != cursor->stack)
		walk->result->other_stacks_used |= 1U << (stack - cursor->others);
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

	*cursor->first_miss = 0;
	enum fault fault = cursor_step(cursor, rule, &slots);
	frame->keeps_frame_pointer = flags & RULE_FRAME_POINTER && fp && slots.frame_pointer == fp;
	if (fault) {
		cursor_give_up_reads(cursor);
		enum unwind_end end = end_of_fault(walk, cursor, rule, fault);
		size_t next = frame->keeps_frame_pointer ? find_in_chain(walk, cursor, fp) : 0;
		if (!next)
			return end;
		enum unwind_end chain_end = walk_chain(walk, next);
		return chain_end == UNWIND_END_ROOT || end != UNWIND_END_PAST_COPY ? chain_end : end;
	}

	if (!may_be_caller(walk, cursor, flags, rule->cfa.base == machine->sp))
		return UNWIND_END_BAD_STACK;
	frame->cfa = walk->floor = cursor_value(cursor, machine->sp);
	if (cursor->other_count)
		note_stack_used(walk, cursor, slots.return_address);
	if (flags & RULE_ONLY_FRAME_POINTER)
		forget_all_but_frame(cursor);

	return add_caller(walk, cursor, cursor->values[RULE_PC], flags);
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

static enum unwind_end step_generated(struct walk *walk, struct cursor *cursor)
{
	const struct unwind_input *input = walk->input;
	struct unwind_caller caller = { 0 };
	struct rule rule;

	size_t read_count = cursor->reads ? cursor->reads->count : 0;
	enum unwind_step step =
		input->step ? input->step(cursor, walk_frame(walk), walk->at_return, &caller, input->step_context)
			    : UNWIND_STEP_DECLINED;
	/* The hook has found a caller without the cursor. */
	if (step == UNWIND_STEP_TAKEN && cursor->reads && cursor->reads->count == read_count)
		cursor_give_up_reads(cursor);
	if (step == UNWIND_STEP_TAKEN || step == UNWIND_STEP_ENDS)
		return step == UNWIND_STEP_TAKEN ? take_hook_step(walk, cursor, &caller) : caller.end;

	enum unwind_end end = WALK_ON;
	if (step == UNWIND_STEP_HAS_FRAME)
		machine_frame_pointer_rule(walk->machine, &rule);
	else
		end = generated_find_rule(walk, cursor, &rule);
	if (end != WALK_ON)
		return end;

	/* The search may have emptied the cache that held the frame's own rule. */
	walk->rule = NULL;
	size_t index = walk->result->count - 1;
	bool is_sure = walk->at_return && walk->frame_pointer_is_promised;
	end = apply(walk, cursor, &rule);

	/* What had to be checked against this stack says nothing of the next one at this address. */
	walk->result->frames[index].keeps_frame_pointer &= is_sure;
	return end;
}

/* A runtime's built-in functions may move their return address about, or run in their caller's frame. Then the rule
 * that was inferred from the instructions leads nowhere, and the runtime may know better. */
static enum unwind_end step_by_rule(struct walk *walk, struct cursor *cursor)
{
	const struct unwind_input *input = walk->input;
	if (walk->result->count > 1 || !input->step)
		return apply(walk, cursor, walk->rule);

	struct cursor leaf = *cursor;
	struct unwind_caller caller = { 0 };
	enum unwind_end end = apply(walk, cursor, walk->rule);
	if (walk->result->count > 1 || (end != UNWIND_END_BAD_STACK && end != UNWIND_END_UNMAPPED) ||
	    input->step(&leaf, walk_frame(walk), false, &caller, input->step_context) != UNWIND_STEP_TAKEN)
		return end;

	cursor_give_up_reads(cursor);
	walk->floor = walk_frame(walk)->sp;
	walk_frame(walk)->keeps_frame_pointer = false;
	return take_hook_step(walk, cursor, &caller);
}

void unwind_copy(const struct unwind_input *input, struct unwind_result *ret)
{
	struct cursor cursor;
	struct walk walk;
	uint64_t first_miss = 0;

	enum unwind_end end = walk_begin(&walk, input, input->registers->pc, ret);
	cursor_init(&cursor, walk.machine, input->registers, &input->stack);
	cursor.others = input->other_stacks;
	cursor.other_count = input->other_stack_count;
	cursor.first_miss = &first_miss;
	cursor.reads = input->reads;
	if (input->reads)
		input->reads->count = input->reads->is_incomplete = 0;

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
			end = step_by_rule(&walk, &cursor);
	}
	walk_finish(&walk, end);
}
