#include "runtime/script/native.h"

int script_describe_native(struct splice *splice, const struct runtime_stack *stack,
			   bool (*is_evaluator)(const struct unwind_frame *frame, const void *context),
			   const void *context)
{
	int evaluators = 0;
	if (ARRAY_RESERVE(splice->native, stack->frames.count))
		return -ENOMEM;

	ARRAY_FOREACH(frame, stack->frames) {
		const struct unwind_frame *native = runtime_frame_is_native(frame) ? frame->native : NULL;
		struct splice_native described = { 0 };
		if (native)
			described = (struct splice_native){ native->sp, native->cfa, is_evaluator(native, context) };
		splice->native.items[splice->native.count++] = described;
		evaluators += described.is_evaluator;
	}
	return evaluators;
}

bool script_is_return(const struct unwind_input *input, const struct machine *machine, uint64_t word)
{
	struct unwind_code code = input->find_code((word & machine->address_mask) - 1, input->context);
	const struct rule *rule;

	return code.object && !object_rule(code.object, code.offset, true, &rule) &&
	       !(rule->flags & RULE_AFTER_NO_CALL);
}
