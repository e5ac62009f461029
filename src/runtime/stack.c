/* Passes a stack through its process's runtimes. */
#include <string.h>

#include "runtime/registry.h"

struct stepping {
	struct runtime_process *owner;
	const struct runtime_sample *sample;
};

static enum unwind_step step(const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			     struct unwind_caller *ret, void *context)
{
	const struct stepping *stepping = context;
	enum unwind_step result = UNWIND_STEP_DECLINED;

	for (EACH_INSTANCE(instance, stepping->owner))
		if (result == UNWIND_STEP_DECLINED && instance_ops(instance)->step)
			result =
				instance_ops(instance)->step(instance, stepping->sample, cursor, frame, at_return, ret);
	return result;
}

static bool promises_frame_pointer(uint64_t address, bool at_return, void *context)
{
	const struct stepping *stepping = context;

	for (EACH_INSTANCE(instance, stepping->owner))
		if (instance_ops(instance)->promises_frame_pointer &&
		    instance_ops(instance)->promises_frame_pointer(instance, stepping->sample, address, at_return))
			return true;
	return false;
}

static void unwind(const struct unwind_input *input, struct unwind_result *ret)
{
	if (input->stack.bytes)
		unwind_copy(input, ret);
	else
		unwind_chain(input, ret);
}

void runtimes_unwind(struct runtimes *runtimes, const struct runtime_sample *sample, struct unwind_result *ret)
{
	struct stepping stepping = { registry_find(runtimes, sample->process), sample };
	if (!stepping.owner) {
		unwind(sample->input, ret);
		return;
	}

	struct unwind_input input = *sample->input;
	input.step = step;
	input.promises_frame_pointer = promises_frame_pointer;
	input.step_context = &stepping;
	registry_enter(stepping.owner, sample->time_ns);
	unwind(&input, ret);
	registry_leave(stepping.owner);
}

repeats_note_hasher *runtimes_note_hasher(const struct runtimes *runtimes, enum runtime_id id)
{
	return id > RUNTIME_NONE && id < RUNTIME_COUNT ? registry_ops(runtimes, id)->hash_notes : NULL;
}

void runtime_stack_release(struct runtime_stack *stack)
{
	ARRAY_FOREACH(frame, stack->frames)
		cache_entry_drop(frame->names);
	free(stack->frames.items);
	*stack = (struct runtime_stack){ 0 };
}

int runtime_stack_add_copy(struct runtime_stack *stack, const struct runtime_frame *frame)
{
	if (ARRAY_PUSH(stack->frames, *frame))
		return -ENOMEM;
	if (frame->names)
		cache_entry_hold(frame->names);
	return 0;
}

int runtime_stack_add_missing(struct runtime_stack *stack, const struct runtime_instance *instance)
{
	return ARRAY_PUSH(stack->frames, (struct runtime_frame){ .marker = instance_ops(instance)->missing_frames });
}

void runtime_stack_set_cut(struct runtime_stack *stack, const struct runtime_instance *instance)
{
	stack->blame = instance_ops(instance)->blame;
}

/* Returns as the op does. */
static int splice(struct runtime_instance *instance, const struct runtime_sample *sample, struct runtime_stack *stack)
{
	CLEANUP(runtime_stack_release)
	struct runtime_stack next = { .blame = stack->blame,
				      .has_own_root = stack->has_own_root,
				      .may_vary = stack->may_vary || !instance_ops(instance)->is_repeatable };
	memcpy(next.lock_name, stack->lock_name, sizeof(next.lock_name));

	int result =
		instance_ops(instance)->splice ? instance_ops(instance)->splice(instance, sample, stack, &next) : 0;
	if (result > 0) {
		while (next.frames.count > RUNTIME_MAX_FRAMES) {
			cache_entry_drop(next.frames.items[--next.frames.count].names);
			runtime_stack_set_cut(&next, instance);
		}
		runtime_stack_release(stack);
		*stack = TAKE_OR(next, (struct runtime_stack){ 0 });
	}
	return result;
}

int runtimes_see_stack(struct runtimes *runtimes, const struct runtime_sample *sample, struct runtime_stack *ret)
{
	CLEANUP(runtime_stack_release) struct runtime_stack stack = { 0 };
	const struct unwind_result *native = sample->native;
	bool is_plain = true;
	int result = 0;

	*ret = (struct runtime_stack){ 0 };
	discover_in_stack(runtimes, sample);
	if (!runtimes_need_stack(runtimes, sample->process, native))
		return 0;

	struct runtime_process *owner = registry_add(runtimes, sample->process);
	if (!owner || ARRAY_RESERVE(stack.frames, native->count))
		return -ENOMEM;
	for (const struct unwind_frame *frame = native->frames; frame < native->frames + native->count; frame++) {
		stack.frames.items[stack.frames.count++] = (struct runtime_frame){ .native = frame };
		is_plain &= frame->code.kind != UNWIND_CODE_JIT;
	}

	registry_enter(owner, sample->time_ns);
	for (EACH_INSTANCE(instance, owner)) {
		result = result < 0 ? result : splice(instance, sample, &stack);
		is_plain &= !result;
	}
	if (result >= 0 && !is_plain)
		*ret = TAKE_OR(stack, (struct runtime_stack){ 0 });
	ret->thread_name_expiry_ns = thread_names_find(owner, sample, ret->thread_name);
	registry_leave(owner);
	return MIN(result, 0);
}

int runtimes_name_late(struct runtimes *runtimes, struct process *process, uint64_t address, uint64_t time_ns,
		       struct runtime_stack *ret)
{
	struct runtime_process *owner = registry_find(runtimes, process);
	int err = -ENOENT;

	*ret = (struct runtime_stack){ 0 };
	if (!owner)
		return err;

	registry_enter(owner, time_ns);
	for (EACH_INSTANCE(instance, owner))
		if (err == -ENOENT && instance_ops(instance)->name_late)
			err = instance_ops(instance)->name_late(instance, address, time_ns, ret);
	registry_leave(owner);
	return err;
}
