#include "unwind/walk.h"

#include "object/object.h"

/* Above glibc's start frame there are at most __libc_start_main() and _start. */
#define MAX_FRAMES_ABOVE_START 2

const char *unwind_end_name(enum unwind_end end)
{
	static const char *const names[UNWIND_END_COUNT] = {
		[UNWIND_END_ROOT] = "root",
		[UNWIND_END_PAST_COPY] = "past_copy",
		[UNWIND_END_TOO_DEEP] = "too_deep",
		[UNWIND_END_NO_RULE] = "no_rule",
		[UNWIND_END_BAD_RULE] = "bad_rule",
		[UNWIND_END_UNREADABLE_FILE] = "unreadable_file",
		[UNWIND_END_UNMAPPED] = "unmapped",
		[UNWIND_END_BAD_STACK] = "bad_stack",
		[UNWIND_END_STACK_SWITCH] = "stack_switch",
		[UNWIND_END_NO_FRAME_POINTER] = "no_frame_pointer",
		[UNWIND_END_CHAIN_ENDED] = "chain_ended",
	};
	return names[end];
}

static enum unwind_end append(struct walk *walk, uint64_t address, struct unwind_code code)
{
	struct unwind_result *result = walk->result;

	if (result->count == UNWIND_MAX_FRAMES)
		return UNWIND_END_TOO_DEEP;
	result->frames[result->count++] = (struct unwind_frame){ .address = address, .code = code };
	return WALK_ON;
}

static enum unwind_end end_of_rule(const struct rule *rule)
{
	static const enum unwind_end ends[RULE_KIND_COUNT] = {
		[RULE_NONE] = UNWIND_END_NO_RULE,
		[RULE_STEPS] = WALK_ON,
		[RULE_ROOT] = UNWIND_END_ROOT,
		[RULE_GENERATED] = WALK_ON,
		[RULE_STACK_SWITCH] = UNWIND_END_STACK_SWITCH,
		[RULE_UNSUPPORTED] = UNWIND_END_BAD_RULE,
	};
	return ends[rule->kind];
}

/* Only the kernel, makecontext(), Go's runtime and a JIT plant return addresses. Any other is damage. */
static bool may_be_planted(const struct rule *rule)
{
	return rule->flags & RULE_INTERRUPTS || rule->kind == RULE_ROOT || rule->kind == RULE_GENERATED;
}

static bool is_promised(const struct unwind_input *input, uint64_t address, bool is_return)
{
	return input->promises_frame_pointer && input->promises_frame_pointer(address, is_return, input->step_context);
}

static enum unwind_end add_code(struct walk *walk, uint64_t address, struct unwind_code code, bool is_return)
{
	enum unwind_end end = WALK_ON;
	const struct rule *rule = NULL;

	if (code.kind == UNWIND_CODE_NONE)
		return UNWIND_END_UNMAPPED;
	if (code.kind == UNWIND_CODE_FILE)
		end = code.object && !object_rule(code.object, code.offset, is_return, &rule)
			      ? end_of_rule(rule)
			      : UNWIND_END_UNREADABLE_FILE;

	if (rule && rule->flags & RULE_AFTER_NO_CALL) {
		if (!may_be_planted(rule))
			return UNWIND_END_BAD_STACK;
		address++;
		code.offset++;
	}
	walk->rule = rule;
	walk->at_return = is_return;
	walk->frame_pointer_is_promised = code.kind == UNWIND_CODE_JIT ? is_promised(walk->input, address, is_return)
								       : rule && !(rule->flags & RULE_MAY_LACK_FRAME);
	return append(walk, address, code) == WALK_ON ? end : UNWIND_END_TOO_DEEP;
}

enum unwind_end walk_add_caller(struct walk *walk, uint64_t pc, unsigned flags)
{
	bool is_return = !(flags & RULE_INTERRUPTS);
	uint64_t address = pc - is_return;

	/* An unreadable page of the stack reads as zeroes. */
	if (!pc)
		return UNWIND_END_BAD_STACK;
	if (flags & RULE_SKIPS_CALLER && append(walk, 0, (struct unwind_code){ 0 }) != WALK_ON)
		return UNWIND_END_TOO_DEEP;
	return add_code(walk, address, walk->input->find_code(address, walk->input->context), is_return);
}

enum unwind_end walk_begin(struct walk *walk, const struct unwind_input *input, uint64_t pc,
			   struct unwind_result *result)
{
	struct unwind_code code = input->find_code(pc, input->context);
	const struct object_facts *facts = code.object ? object_facts(code.object) : NULL;
	const struct machine *machine = facts ? machine_find(facts->machine, facts->is_64_bit) : NULL;

	*walk = (struct walk){ .input = input, .result = result, .machine = machine ? machine : machine_of_host() };
	result->count = 0;
	result->wanted_address = 0;
	result->other_stacks_used = 0;
	return add_code(walk, pc, code, false);
}

static bool is_start(const struct walk *walk, size_t index)
{
	const struct unwind_code *code = &walk->result->frames[index].code;
	return index > 0 && code->object && !object_facts(code->object)->is_go &&
	       object_is_start(code->object, code->offset);
}

enum unwind_end walk_chain(struct walk *walk, size_t next)
{
	const struct unwind_input *input = walk->input;
	enum unwind_end end = WALK_ON;

	for (; end == WALK_ON; next++) {
		unsigned promised = walk->frame_pointer_is_promised ? RULE_FRAME_POINTER : 0;
		unsigned flags = walk_in_generated_code(walk) ? promised : walk->rule->flags;
		if (!(flags & RULE_FRAME_POINTER))
			return UNWIND_END_NO_FRAME_POINTER;
		if (next >= input->chain_count)
			return UNWIND_END_CHAIN_ENDED;

		walk_frame(walk)->keeps_frame_pointer = true;
		end = walk_add_caller(walk, input->chain[next] & walk->machine->address_mask, flags);
	}
	return end;
}

void walk_finish(struct walk *walk, enum unwind_end end)
{
	struct unwind_result *result = walk->result;

	for (size_t above = 0; above <= MAX_FRAMES_ABOVE_START && above < result->count; above++) {
		size_t index = result->count - 1 - above;
		if (is_start(walk, index)) {
			result->frames[index].is_start = true;
			end = UNWIND_END_ROOT;
			break;
		}
	}

	result->end = end;
	result->blame = (struct unwind_code){ 0 };
	if (end == UNWIND_END_ROOT) {
		walk_frame(walk)->is_start = true;
		result->wanted_address = 0;
	} else if (result->count) {
		result->blame = walk_frame(walk)->code;
	}
}

void unwind_chain(const struct unwind_input *input, struct unwind_result *ret)
{
	struct walk walk;

	enum unwind_end end = walk_begin(&walk, input, input->chain_count ? input->chain[0] : 0, ret);
	bool leaf_is_generated = end == WALK_ON && walk_in_generated_code(&walk);
	walk_finish(&walk, end == WALK_ON ? walk_chain(&walk, 1) : end);

	/* Nothing shows whether the leaf had made its frame. If not, its caller is missing, and the rest is right. */
	if (leaf_is_generated && ret->end == UNWIND_END_ROOT) {
		ret->end = UNWIND_END_NO_FRAME_POINTER;
		ret->blame = ret->frames[0].code;
	}
}
