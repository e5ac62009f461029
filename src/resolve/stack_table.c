#include "resolve/stack_table.h"

#include <string.h>

#include "base/text.h"

static const struct {
	const char *prefix;
	enum kernel_role role;
} kernel_roles[] = {
	{ "bpf_prog_", KERNEL_TRACING },
	{ "bpf_trace_run", KERNEL_TRACING },
	{ "__bpf_trace_", KERNEL_TRACING },
	{ "__probestub_", KERNEL_TRACING },
	{ "__traceiter_", KERNEL_TRACING },
	{ "bpf_trampoline_", KERNEL_TRACING },
	{ "bpf_get_stack", KERNEL_TRACING },
	{ "__bpf_get_stack", KERNEL_TRACING },
	{ "__schedule", KERNEL_SWITCH },
	{ "asm_sysvec_", KERNEL_INTERRUPT_ENTRY },
	{ "asm_common_interrupt", KERNEL_INTERRUPT_ENTRY },
	{ "asm_exc_xen_hypervisor_callback", KERNEL_INTERRUPT_ENTRY },
	{ "asm_fred_entrypoint_kernel", KERNEL_INTERRUPT_ENTRY },
	{ "sysvec_", KERNEL_INTERRUPT_ENTRY },
	{ "fred_sysvec_", KERNEL_INTERRUPT_ENTRY },
	{ "common_interrupt", KERNEL_INTERRUPT_ENTRY },
	{ "el1_interrupt", KERNEL_INTERRUPT_ENTRY },
	{ "el0_interrupt", KERNEL_INTERRUPT_ENTRY },
	{ "el1h_64_irq", KERNEL_INTERRUPT_ENTRY },
	{ "el0t_64_irq", KERNEL_INTERRUPT_ENTRY },
	{ "hrtimer_interrupt", KERNEL_TIMER },
	{ "hrtimer_wakeup", KERNEL_TIMER },
	{ "run_timer_softirq", KERNEL_TIMER },
	{ "call_timer_fn", KERNEL_TIMER },
	{ "irqentry_exit", KERNEL_TASK_WORK },
	{ "exit_to_user_mode", KERNEL_TASK_WORK },
	{ "do_notify_resume", KERNEL_TASK_WORK },
};

int stack_table_new(const struct namers *namers, struct stack_table **ret)
{
	CLEANUP(stack_table_free) struct stack_table *stacks = calloc(1, sizeof(*stacks));
	uint32_t empty;

	if (!stacks)
		return -ENOMEM;
	stacks->references = 1;
	stacks->namers = namers;
	label_texts_init(&stacks->texts);
	stacks->kernel_places = TABLE_OF(uint64_t, struct kernel_place);
	if (profile_new(NULL, &stacks->names) || stack_table_add_stack(stacks, NULL, 0, &empty))
		return -ENOMEM;

	*ret = TAKE(stacks);
	return 0;
}

struct stack_table *stack_table_ref(struct stack_table *stacks)
{
	stacks->references++;
	return stacks;
}

int stack_table_close(struct stack_table **stacks)
{
	struct stack_table *shared = *stacks, *own;

	if (shared->references == 1)
		return 0;
	if (stack_table_new(shared->namers, &own))
		return -ENOMEM;

	struct stack_table empty = *own;
	*own = *shared;
	*shared = empty;
	shared->references = own->references - 1;
	shared->is_closed = true;
	own->references = 1;
	*stacks = own;
	return 0;
}

void stack_table_free(struct stack_table *stacks)
{
	if (!stacks || --stacks->references)
		return;
	intern_release(&stacks->places);
	free(stacks->place_names.items);
	profile_free(stacks->names);
	free(stacks->name_lists.items);
	table_release(&stacks->kernel_places);
	label_texts_release(&stacks->texts);
	intern_release(&stacks->stacks);
	repeats_release(&stacks->repeats);
	intern_release(&stacks->troubled_paths);
	free(stacks->troubles.items);
	free(stacks);
}

static int add_place(struct stack_table *stacks, struct place place, struct place_names names, uint32_t *ret_place)
{
	if (ARRAY_RESERVE(stacks->place_names, 1) || intern_add(&stacks->places, &place, sizeof(place), ret_place))
		return -ENOMEM;
	if (*ret_place == stacks->place_names.count)
		stacks->place_names.items[stacks->place_names.count++] = names;
	return 0;
}

int stack_table_add_named(struct stack_table *stacks, const struct frame *frame, uint32_t *ret_place)
{
	size_t known_places = stacks->place_names.count;
	uint32_t name;

	if (profile_add_frame(stacks->names, frame, &name) || ARRAY_RESERVE(stacks->name_lists, 1))
		return -ENOMEM;

	int err = add_place(stacks, (struct place){ 0, name, PLACE_NAMED },
			    (struct place_names){ .first = stacks->name_lists.count, .count = 1 }, ret_place);
	if (!err && *ret_place == known_places)
		stacks->name_lists.items[stacks->name_lists.count++] = name;
	return err;
}

int stack_table_add_marker(struct stack_table *stacks, const char *text, uint32_t *ret_place)
{
	return stack_table_add_named(stacks, &(struct frame){ .name = text, .type = FRAME_MARKER }, ret_place);
}

int stack_table_add_native(struct stack_table *stacks, const struct module *module, uint64_t offset,
			   uint32_t *ret_place)
{
	return add_place(stacks, (struct place){ module->id, offset, PLACE_NATIVE }, (struct place_names){ 0 },
			 ret_place);
}

int stack_table_add_jit(struct stack_table *stacks, const struct process *process, uint64_t address, uint64_t time_ns,
			uint32_t *ret_place)
{
	int err = add_place(stacks, (struct place){ process->serial, address, PLACE_JIT },
			    (struct place_names){ .pid = process->pid, .time_ns = time_ns }, ret_place);

	/* A name is given only if it has held since the first sample, and counts come in no order. */
	if (!err)
		stacks->place_names.items[*ret_place].time_ns =
			MIN(stacks->place_names.items[*ret_place].time_ns, time_ns);
	return err;
}

int stack_table_add_runtime(struct stack_table *stacks, const struct process *process,
			    const struct runtime_names *names, uint32_t *ret_place)
{
	int err = add_place(stacks, (struct place){ process->serial, names->hash, PLACE_RUNTIME },
			    (struct place_names){ 0 }, ret_place);
	if (err || stacks->place_names.items[*ret_place].count)
		return err;
	return stack_table_set_names(stacks, *ret_place, names->frames, names->count);
}

static enum kernel_role role_of(const char *name)
{
	for (size_t i = 0; name && i < LENGTH(kernel_roles); i++)
		if (text_starts_with(name, kernel_roles[i].prefix))
			return kernel_roles[i].role;
	return name ? KERNEL_ORDINARY : KERNEL_UNNAMED;
}

/* Named at once, and without its address, which would undo the kernel's randomised layout for whoever reads the file.
 */
int stack_table_add_kernel(struct stack_table *stacks, uint64_t address, struct kernel_place *ret)
{
	struct kernel_place *known = table_find(&stacks->kernel_places, &address);
	if (known) {
		*ret = *known;
		return 0;
	}

	const char *name = kallsyms_function(stacks->namers->kallsyms, address);
	struct kernel_place found = { .role = role_of(name) };
	int err = stack_table_add_named(
		stacks, &(struct frame){ .name = name ? name : "[unknown]", .type = FRAME_KERNEL }, &found.place);
	if (err)
		return err;

	known = name ? table_insert(&stacks->kernel_places, &address, NULL) : NULL;
	if (known)
		*known = found;
	*ret = found;
	return 0;
}

int stack_table_add_stack(struct stack_table *stacks, const uint32_t *places, size_t count, uint32_t *ret_stack)
{
	return intern_add(&stacks->stacks, places, count * sizeof(*places), ret_stack);
}

/* A place that has its names keeps them, for its file may be closed by now. */
int stack_table_copy_place(struct stack_table *to, const struct stack_table *from, uint32_t *place)
{
	const struct place *original = intern_get(&from->places, *place);
	struct place_names names = from->place_names.items[*place];
	struct stack frames = stack_table_place_names(from, *place);

	if (original->type == PLACE_NAMED) {
		struct frame frame = profile_frame(from->names, frames.frames[0]);
		return stack_table_add_named(to, &frame, place);
	}

	names.count = 0;
	int err = add_place(to, *original, names, place);
	if (err || to->place_names.items[*place].count)
		return err;

	names.first = to->name_lists.count;
	for (; names.count < frames.depth; names.count++) {
		struct frame frame = profile_frame(from->names, frames.frames[names.count]);
		uint32_t name;
		if (profile_add_frame(to->names, &frame, &name) || ARRAY_PUSH(to->name_lists, name))
			return -ENOMEM;
	}
	to->place_names.items[*place] = names;
	return 0;
}

int stack_table_copy_stack(struct stack_table *to, const struct stack_table *from, uint32_t *stack)
{
	struct stack original = stack_table_get(from, *stack);
	if (!original.depth)
		return 0;

	CLEANUP(free) uint32_t *places = calloc(original.depth, sizeof(*places));
	if (!places)
		return -ENOMEM;
	for (size_t i = 0; i < original.depth; i++) {
		places[i] = original.frames[i];
		int err = stack_table_copy_place(to, from, &places[i]);
		if (err)
			return err;
	}
	return stack_table_add_stack(to, places, original.depth, stack);
}

size_t stack_table_bytes(const struct stack_table *stacks)
{
	return intern_bytes(&stacks->places) + stacks->place_names.capacity * sizeof(struct place_names) +
	       profile_bytes(stacks->names) + table_bytes(&stacks->kernel_places) + intern_bytes(&stacks->stacks) +
	       label_texts_bytes(&stacks->texts) + repeats_bytes(&stacks->repeats);
}
