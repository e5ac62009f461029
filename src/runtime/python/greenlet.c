#include "runtime/python/greenlet.h"

#include "base/text.h"

static bool is_in_library(const struct runtime_frame *frame)
{
	if (!runtime_frame_is_native(frame) || !frame->native->code.object)
		return false;

	const char *name = text_base_name(object_name(frame->native->code.object));
	return text_starts_with(name, "_greenlet.") || text_starts_with(name, "greenlet.");
}

static size_t find_library(const struct runtime_stack *stack, size_t index)
{
	while (index < stack->frames.count && !is_in_library(&stack->frames.items[index]))
		index++;
	return index;
}

/* The library also calls Python for other reasons, such as tracing. But the interpreter lists only the running
 * greenlet's frames, so the one call that is above all of them is the start. */
int greenlet_splice(struct splice *splice, enum python_style style, struct python_record record,
		    const struct runtime_stack *stack, bool *ret_is_greenlet)
{
	if (record.end != PYTHON_END_ROOT || find_library(stack, 0) == stack->frames.count)
		return python_splice(splice, style, record);

	/* Evaluators that are not this greenlet's must not count when its frames are placed. */
	bool is_whole = TAKE_OR(splice->native_is_whole, false);
	int err = python_splice(splice, style, record);
	if (err)
		return err;

	size_t outermost = splice->calls.count ? splice->calls.items[splice->calls.count - 1].native_index : SIZE_MAX;
	size_t start = find_library(stack, outermost);
	*ret_is_greenlet = start < stack->frames.count;
	if (*ret_is_greenlet)
		splice->native.count = start + 1;
	splice->native_is_whole = is_whole || *ret_is_greenlet;
	return python_splice(splice, style, record);
}
