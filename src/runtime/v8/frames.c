#include "runtime/v8/frames.h"

#include "base/units.h"
#include "runtime/v8/abi.h"
#include "unwind/cursor.h"
#include "unwind/edge.h"

/* On arm64, a regular expression keeps its own code object in this register while it has its frame. */
#define ARM64_REGEXP_CODE 20
#define MAX_REGEXP_BYTES (256 * KIB)

uint64_t v8_stack_word(const struct runtime_sample *sample, uint64_t address)
{
	const struct unwind_stack *stack = &sample->input->stack;
	struct reader copy = reader_of(stack->bytes, stack->size);

	return reader_seek(&copy, address - stack->start) ? reader_unsigned(&copy, V8_WORD) : 0;
}

uint64_t v8_closure_at(const struct runtime_sample *sample, uint64_t fp)
{
	uint64_t closure = v8_stack_word(sample, fp - V8_FUNCTION_BELOW);
	return v8_is_object(closure) && v8_is_object(v8_stack_word(sample, fp - V8_CONTEXT_BELOW)) ? closure : 0;
}

bool v8_is_generated(const struct unwind_frame *frame)
{
	const struct rule *rule;

	if (frame->code.kind == UNWIND_CODE_JIT)
		return true;
	return frame->code.object && !object_rule(frame->code.object, frame->code.offset, true, &rule) &&
	       rule->kind == RULE_GENERATED;
}

static bool is_at_edge(const struct runtime_sample *sample, const struct cursor *cursor,
		       const struct unwind_frame *frame, enum edge edge)
{
	const struct unwind_input *input = sample->input;
	struct code code = { input->code, 0, input->code_bytes, frame->address };
	struct rule rule;

	return frame->address == input->registers->pc && input->code_bytes &&
	       edge_find_rule(cursor->machine, code, &rule) == edge;
}

/* A regular expression backtracks by an indirect jump. Once it has called a subroutine of its own, the link register
 * makes that look like the end of a stub that has no frame. */
static bool is_backtracking(const struct runtime_sample *sample, const struct cursor *cursor,
			    const struct unwind_frame *frame)
{
	uint64_t own_code = cursor_value(cursor, ARM64_REGEXP_CODE);

	return cursor->machine->has_link_register && v8_is_object(own_code) &&
	       frame->address - own_code < MAX_REGEXP_BYTES && is_at_edge(sample, cursor, frame, EDGE_DISPATCHES);
}

/* Compiled JavaScript has a frame everywhere but in its first and last instructions. It leaves parts of it unwritten,
 * where the unwinder's own checks would find old return addresses. */
static bool is_in_body(const struct runtime_sample *sample, const struct cursor *cursor,
		       const struct unwind_frame *frame)
{
	return frame->fp >= frame->sp + V8_FUNCTION_BELOW && v8_closure_at(sample, frame->fp) &&
	       is_at_edge(sample, cursor, frame, EDGE_UNKNOWN);
}

/* The built-in functions that make and leave a baseline function's frame run in it, and get here when their rule has
 * failed. Those that have no rule are better left to the unwinder, which looks for their caller. */
static bool has_failed_rule(const struct unwind_frame *frame)
{
	const struct rule *rule;

	return frame->code.object && !object_rule(frame->code.object, frame->code.offset, false, &rule) &&
	       rule->kind != RULE_GENERATED && v8_is_generated(frame);
}

enum unwind_step v8_step(UNUSED struct runtime_instance *instance, const struct runtime_sample *sample,
			 const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			 struct unwind_caller *ret)
{
	if (at_return || frame->fp < frame->sp || !v8_stack_word(sample, frame->fp + V8_WORD))
		return UNWIND_STEP_DECLINED;
	if (frame->code.kind == UNWIND_CODE_JIT && is_backtracking(sample, cursor, frame))
		return UNWIND_STEP_HAS_FRAME;
	if (!(frame->code.kind == UNWIND_CODE_JIT ? is_in_body(sample, cursor, frame) : has_failed_rule(frame)))
		return UNWIND_STEP_DECLINED;

	*ret = (struct unwind_caller){ .pc = v8_stack_word(sample, frame->fp + V8_WORD),
				       .sp = frame->fp + V8_LINK_BYTES,
				       .fp = v8_stack_word(sample, frame->fp) };
	return UNWIND_STEP_TAKEN;
}

/* Only WebAssembly has leaves that make no frame, and JavaScript never calls it directly. */
bool v8_promises_frame_pointer(UNUSED struct runtime_instance *instance, const struct runtime_sample *sample,
			       UNUSED uint64_t address, bool at_return)
{
	const struct unwind_registers *registers = sample->input->registers;

	return at_return || (registers && v8_closure_at(sample, registers->values[machine_of_host()->fp]));
}
