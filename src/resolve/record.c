/* One record to its trace: the kernel's frames, and around them the user's, the lock and a waker's name. */
#include <stdio.h>

#include "base/text.h"
#include "resolve/lock_names.h"
#include "resolve/resolver.h"

/* The frames of our hook and of the kernel's call to it are never more than this. */
#define MAX_HOOK_FRAMES 12

static int place_kernel_frames(struct stack_table *stacks, const struct stack_view *view, struct kernel_place *places)
{
	for (size_t i = 0; i < view->record->kernel_frames; i++) {
		int err = stack_table_add_kernel(stacks, view->kernel[i] - (i > 0), &places[i]);
		if (err)
			return err;
	}
	return 0;
}

/* How many frames at the leaf are only there because we were looking. */
static size_t count_hook_frames(const struct stack_record *record, const struct kernel_place *places)
{
	bool is_wait = record->origin.source == SOURCE_WAIT || record->origin.source == SOURCE_PARKED ||
		       record->origin.source == SOURCE_LISTED;
	size_t count = 0;

	if (record->origin.source == SOURCE_CPU || record->origin.source == SOURCE_EVENT)
		return 0;
	for (size_t i = 0; i < record->kernel_frames && i < MAX_HOOK_FRAMES; i++) {
		if (is_wait && places[i].role == KERNEL_SWITCH)
			return i + 1;
		if (places[i].role == KERNEL_TRACING)
			count = i + 1;
	}
	return count;
}

static int add_kernel_stack(struct stack_table *stacks, const struct kernel_place *places, size_t count,
			    uint32_t *ret_stack)
{
	uint32_t kept[MAX_CHAIN_FRAMES];
	size_t depth = 0;

	for (size_t i = 0; i < count; i++)
		if (places[i].role != KERNEL_UNNAMED || i == 0 || places[i - 1].role != KERNEL_UNNAMED)
			kept[depth++] = places[i].place;
	return stack_table_add_stack(stacks, kept, depth, ret_stack);
}

/* The name to give a wake-up that no task made, and in *count the frames that belong to it. NULL if a task did. */
static const char *find_interrupt(const struct kernel_place *places, size_t *count)
{
	bool is_timer = false, has_names = false;

	for (size_t i = 0; i < *count && places[i].role != KERNEL_TASK_WORK; i++) {
		is_timer |= places[i].role == KERNEL_TIMER;
		has_names |= places[i].role != KERNEL_UNNAMED;
		if (places[i].role == KERNEL_INTERRUPT_ENTRY) {
			*count = i + 1;
			return is_timer ? "[timer]" : "[interrupt]";
		}
	}
	return is_timer ? "[timer]" : has_names ? NULL : "[unknown]";
}

/* Fills in the kernel part, and a waker's name. Returns whether there is a user part to look for. */
static bool begin_trace(const struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			struct trace *trace)
{
	const struct stack_record *record = view->record;
	struct kernel_place kernel[MAX_CHAIN_FRAMES];
	const char *interrupt = NULL;

	*trace = TRACE_EMPTY;
	trace->end = END_NO_USER_STACK;
	trace->route = record->flags & STACK_COUNTED ? ROUTE_COUNTED : ROUTE_SPILLED;
	trace->is_lost = place_kernel_frames(stacks, view, kernel);
	if (trace->is_lost)
		return false;

	size_t hidden = count_hook_frames(record, kernel), count = record->kernel_frames - hidden;
	if (record->origin.source == SOURCE_WAKER) {
		interrupt = find_interrupt(kernel + hidden, &count);
		struct frame name = { .name = interrupt ? interrupt : record->origin.thread_name,
				      .type = interrupt ? FRAME_MARKER : FRAME_USER };
		trace->is_lost = stack_table_add_named(stacks, &name, &trace->name);
		if (!resolver->settings->kernel_stacks)
			count = 0;
	}
	if (add_kernel_stack(stacks, kernel + hidden, count, &trace->kernel))
		trace->is_lost = true;
	return !trace->is_lost && !interrupt && record->origin.has_user_stack;
}

static void name_loaded_program(const struct process *process, const struct origin *origin, struct trace *trace)
{
	bool has_loaders_name =
		text_starts_with(origin->process_name, "ld-") || text_starts_with(origin->process_name, "ld.so");
	const struct mapping *program = has_loaders_name ? process_loaded_program(process) : NULL;

	if (program)
		snprintf(trace->program, sizeof(trace->program), "%s", text_base_name(program->path));
}

static struct trace trace_stacks(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
				 const struct unwind_stack *stack)
{
	struct trace trace;

	if (!begin_trace(resolver, stacks, view, &trace))
		return trace;
	if (stack)
		trace.route = ROUTE_COPIED;

	struct process *process = resolver_process(resolver, view->record);
	if (process)
		name_loaded_program(process, &view->record->origin, &trace);
	if (process && (stack || view->record->chain_frames))
		trace.is_lost = resolver_trace_user(resolver, stacks, process, view, stack, &trace);
	else
		trace_give_up(&trace, stacks);
	return trace;
}

static struct trace trace_switch_out(struct resolver *resolver, struct stack_table *stacks,
				     const struct stack_record *wait)
{
	CLEANUP(free) struct stack_record *record = switch_outs_take(&resolver->switch_outs, wait);
	struct trace trace = TRACE_EMPTY;

	if (!record) {
		trace.route = ROUTE_SPILLED;
		trace_give_up(&trace, stacks);
		return trace;
	}

	struct stack_view view = stack_view_of(record);
	struct unwind_stack stack = { record->stack_address, view.stack, record->stack_bytes };
	return trace_stacks(resolver, stacks, &view, record->flags & STACK_COPIED ? &stack : NULL);
}

static bool has_lock(const struct resolver *resolver, const struct stack_record *record)
{
	return resolver->lock_names && record->origin.lock_type != LOCK_NONE;
}

static int place_lock(struct resolver *resolver, struct stack_table *stacks, const struct origin *origin,
		      struct process *process, struct trace *trace)
{
	char text[sizeof("[lock ]") + RUNTIME_LOCK_NAME_BYTES];

	if (!trace->runtime_lock || origin->lock_type > LOCK_FUTEX_PI)
		return lock_names_place(resolver->lock_names, origin, process, stacks, &trace->lock);
	snprintf(text, sizeof(text), "[lock %s]", label_texts_get(&stacks->texts, trace->runtime_lock));
	return stack_table_add_marker(stacks, text, &trace->lock);
}

struct trace resolver_trace(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			    const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;

	if (record->origin.source == SOURCE_EXITED)
		return TRACE_EMPTY;
	if (record->origin.source == SOURCE_PARKED) {
		/* The process and its command line may be gone by the time that the wait is charged. */
		struct trace none = TRACE_EMPTY;
		resolver_label_trace(resolver, stacks, view, resolver_process(resolver, record), &none);
		switch_outs_keep(&resolver->switch_outs, view, stack);
		return TRACE_EMPTY;
	}

	struct trace trace = record->flags & STACK_IS_PARKED ? trace_switch_out(resolver, stacks, record)
							     : trace_stacks(resolver, stacks, view, stack);
	bool has_labels = view->details || has_lock(resolver, record) || resolver->options->cmdline;
	struct process *process =
		has_labels && record->origin.source != SOURCE_WAKER ? resolver_process(resolver, record) : NULL;
	if (has_lock(resolver, record) && place_lock(resolver, stacks, &record->origin, process, &trace))
		return TRACE_LOST;
	resolver_label_trace(resolver, stacks, view, process, &trace);
	return trace;
}

struct trace resolver_trace_kernel(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view)
{
	struct trace trace;

	if (begin_trace(resolver, stacks, view, &trace))
		trace_give_up(&trace, stacks);
	if (has_lock(resolver, view->record) &&
	    lock_names_place(resolver->lock_names, &view->record->origin, NULL, stacks, &trace.lock))
		return TRACE_LOST;
	resolver_label_trace(resolver, stacks, view, NULL, &trace);
	return trace;
}
