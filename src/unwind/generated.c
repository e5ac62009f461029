#include "unwind/generated.h"

#include "object/object.h"
#include "unwind/edge.h"

static bool may_be_return_address(const struct walk *walk, uint64_t word)
{
	const struct rule *rule;

	uint64_t address = word & walk->machine->address_mask;
	struct unwind_code code = walk->input->find_code(address - 1, walk->input->context);
	if (code.kind != UNWIND_CODE_FILE)
		return code.kind == UNWIND_CODE_JIT;
	return code.object && !object_rule(code.object, code.offset, true, &rule) &&
	       !(rule->flags & RULE_AFTER_NO_CALL);
}

static enum edge find_edge(const struct walk *walk, struct rule *ret)
{
	const struct unwind_input *input = walk->input;

	if (walk->result->count > 1)
		return EDGE_UNKNOWN;
	return edge_find_rule(walk->machine, (struct code){ input->code, 0, input->code_bytes, input->registers->pc },
			      ret);
}

/* In a prologue or an epilogue the frame pointer is the caller's, so a true step leaves it as it is. Code that uses
 * the register for something else can look like a prologue, and fails this. */
static bool is_true_edge(const struct cursor *cursor, const struct rule *rule)
{
	unsigned fp = cursor->machine->fp;
	struct cursor caller = *cursor;
	struct slots slots;

	/* Halfway through setting it in two instructions. */
	if (cursor_value(cursor, fp) == cursor_value(cursor, cursor->machine->sp))
		return true;
	return !cursor_step(&caller, rule, &slots) && cursor_value(&caller, fp) == cursor_value(cursor, fp);
}

/* The next instructions load the frame pointer from where it points, as only the owner of the frame does. */
static bool is_about_to_unlink(const struct cursor *cursor, const struct rule *restored)
{
	return cursor_knows(cursor, restored->cfa.base) &&
	       cursor_value(cursor, restored->cfa.base) + restored->cfa.operand ==
		       cursor_value(cursor, cursor->machine->fp);
}

/* A caller that the frame pointer would skip has left its return address between the frame's two ends. The word may
 * also be left over from an earlier call, which cannot be told apart. */
static bool may_skip_caller(const struct walk *walk, const struct cursor *cursor)
{
	const struct machine *machine = walk->machine;
	uint64_t fp = cursor_value(cursor, machine->fp), word;

	for (uint64_t slot = walk->floor; slot < fp; slot += machine->word_bytes)
		if (cursor_load(cursor, slot, machine->word_bytes, &word) || may_be_return_address(walk, word))
			return true;
	return false;
}

/* Code that has made no frame still has its return address in the link register. */
static bool may_return_elsewhere(const struct walk *walk, const struct cursor *cursor)
{
	const struct machine *machine = walk->machine;
	uint64_t link = cursor_value(cursor, machine->return_column);
	uint64_t saved = cursor_word(cursor, cursor_value(cursor, machine->fp) + machine->word_bytes);

	return (link ^ saved) & machine->address_mask && may_be_return_address(walk, link);
}

/* Without a link register, code that has made no frame has its return address on top of the stack. A word there may
 * also be left over, so more evidence is needed to use it: the caller's frame pointer just below it, pushed by this
 * call or by the last one. */
static enum unwind_end look_at_top(const struct walk *walk, const struct cursor *cursor, enum edge edge,
				   struct rule *rule)
{
	const struct machine *machine = walk->machine;
	uint64_t sp = cursor_value(cursor, machine->sp), fp = cursor_value(cursor, machine->fp);
	int32_t word = machine->word_bytes, depth = cursor_word(cursor, sp) == fp ? word : 0;

	/* Generated code that is kept in a file leaves no stale words in a frame. */
	bool is_sure = walk->rule || cursor_word(cursor, sp + depth - word) == fp;
	if (fp == sp || !may_be_return_address(walk, cursor_word(cursor, sp + depth)))
		return WALK_ON;
	if (!is_sure)
		return edge == EDGE_DISPATCHES ? UNWIND_END_NO_FRAME_POINTER : WALK_ON;

	rule_begin(rule, machine->sp, depth + word);
	rule_add_saved(rule, RULE_PC, RULE_CFA, -word);
	return WALK_ON;
}

/* Even a runtime that keeps frame pointers has stubs that make no frame, and that end in a jump. */
static enum unwind_end check_leaf(const struct walk *walk, const struct cursor *cursor, enum edge edge,
				  struct rule *rule)
{
	if (edge != EDGE_UNKNOWN && edge != EDGE_DISPATCHES)
		return WALK_ON;
	if (!walk->machine->has_link_register)
		return look_at_top(walk, cursor, edge, rule);
	return edge == EDGE_DISPATCHES && may_return_elsewhere(walk, cursor) ? UNWIND_END_NO_FRAME_POINTER : WALK_ON;
}

enum unwind_end generated_find_rule(const struct walk *walk, const struct cursor *cursor, struct rule *ret)
{
	const struct machine *machine = walk->machine;
	uint64_t fp = cursor_value(cursor, machine->fp);
	bool is_promised = walk->frame_pointer_is_promised;

	enum edge edge = find_edge(walk, ret);
	if (edge == EDGE_FOUND)
		return is_promised || is_true_edge(cursor, ret) ? WALK_ON : UNWIND_END_NO_FRAME_POINTER;
	if (fp % machine->word_bytes || fp < walk->floor)
		return UNWIND_END_NO_FRAME_POINTER;

	bool owns_frame = edge == EDGE_RESTORES && is_about_to_unlink(cursor, ret);
	machine_frame_pointer_rule(machine, ret);
	if (owns_frame || (is_promised && walk->at_return))
		return WALK_ON;
	/* A signal may have stopped a prologue, and the instructions there are not known. */
	if (is_promised && walk->result->count == 1)
		return check_leaf(walk, cursor, edge, ret);

	bool has_live_link = machine->has_link_register && !walk->at_return;
	return may_skip_caller(walk, cursor) || (has_live_link && may_return_elsewhere(walk, cursor))
		       ? UNWIND_END_NO_FRAME_POINTER
		       : WALK_ON;
}
