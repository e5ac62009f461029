#include "runtime/perf_map/frames.h"

#include <string.h>

#include "base/table.h"
#include "runtime/perf_map/name.h"

static int add_name(struct runtime_stack *stack, struct runtime_instance *instance, const struct unwind_frame *native,
		    const char *written)
{
	struct runtime_key key = { { hash_bytes(written, strlen(written)) } };
	return runtime_stack_add_key(stack, instance, native, &key, written);
}

void jit_frames_tidy_name(UNUSED struct runtime_instance *instance, UNUSED const struct runtime_key *key,
			  const void *written, struct runtime_namer *namer)
{
	struct jit_name name;

	jit_name_tidy(written, &name);
	runtime_namer_add(namer, name.function, name.file, 0);
}

static bool is_unnamed(const struct runtime_frame *frame)
{
	return runtime_frame_is_native(frame) && frame->native->code.kind == UNWIND_CODE_JIT;
}

int jit_frames_name_all(struct runtime_instance *instance, jit_name_finder *find, const struct runtime_sample *sample,
			const struct runtime_stack *stack, struct runtime_stack *ret)
{
	bool has_work = false, has_names = false;

	ARRAY_FOREACH(frame, stack->frames)
		has_work |= is_unnamed(frame);
	if (!has_work)
		return 0;

	ARRAY_FOREACH(frame, stack->frames) {
		const char *name = is_unnamed(frame) ? find(instance, frame->native->address, sample->first_ns,
							    sample->time_ns, false)
						     : NULL;

		if (name ? add_name(ret, instance, frame->native, name) : runtime_stack_add_copy(ret, frame))
			return -ENOMEM;
		has_names |= name != NULL;
	}
	return has_names;
}

int jit_frames_name_late(struct runtime_instance *instance, jit_name_finder *find, uint64_t address, uint64_t time_ns,
			 struct runtime_stack *ret)
{
	const char *name = find(instance, address, time_ns, time_ns, true);
	return name ? add_name(ret, instance, NULL, name) : -ENOENT;
}
