#include "symbolize/book.h"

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
	{ "call_on_irq_stack", KERNEL_INTERRUPT_ENTRY },
	{ "hrtimer_interrupt", KERNEL_TIMER },
	{ "hrtimer_wakeup", KERNEL_TIMER },
	{ "run_timer_softirq", KERNEL_TIMER },
	{ "call_timer_fn", KERNEL_TIMER },
	{ "irqentry_exit", KERNEL_TASK_WORK },
	{ "exit_to_user_mode", KERNEL_TASK_WORK },
	{ "do_notify_resume", KERNEL_TASK_WORK },
};

int book_new(const struct namers *namers, struct book **ret)
{
	CLEANUP(book_free) struct book *book = calloc(1, sizeof(*book));
	uint32_t empty;

	if (!book)
		return -ENOMEM;
	book->namers = namers;
	book->kernel_places = TABLE_OF(uint64_t, struct kernel_place);
	if (profile_new(NULL, &book->names) || book_add_stack(book, NULL, 0, &empty))
		return -ENOMEM;

	*ret = TAKE(book);
	return 0;
}

void book_free(struct book *book)
{
	if (!book)
		return;
	intern_release(&book->places);
	free(book->place_names.items);
	profile_free(book->names);
	free(book->name_lists.items);
	table_release(&book->kernel_places);
	intern_release(&book->stacks);
	intern_release(&book->troubled_paths);
	free(book->troubles.items);
	free(book);
}

static int add_place(struct book *book, struct place place, struct place_names names, uint32_t *ret_place)
{
	if (ARRAY_RESERVE(book->place_names, 1) || intern_add(&book->places, &place, sizeof(place), ret_place))
		return -ENOMEM;
	if (*ret_place == book->place_names.count)
		book->place_names.items[book->place_names.count++] = names;
	return 0;
}

int book_add_named(struct book *book, const struct frame *frame, uint32_t *ret_place)
{
	size_t known_places = book->place_names.count;
	uint32_t name;

	if (profile_add_frame(book->names, frame, &name) || ARRAY_RESERVE(book->name_lists, 1))
		return -ENOMEM;

	int err = add_place(book, (struct place){ 0, name, PLACE_NAMED },
			    (struct place_names){ .first = book->name_lists.count, .count = 1 }, ret_place);
	if (!err && *ret_place == known_places)
		book->name_lists.items[book->name_lists.count++] = name;
	return err;
}

int book_add_marker(struct book *book, const char *text, uint32_t *ret_place)
{
	return book_add_named(book, &(struct frame){ .name = text, .type = FRAME_MARKER }, ret_place);
}

int book_add_native(struct book *book, const struct module *module, uint64_t offset, uint32_t *ret_place)
{
	return add_place(book, (struct place){ module->id, offset, PLACE_NATIVE }, (struct place_names){ 0 },
			 ret_place);
}

int book_add_jit(struct book *book, const struct process *process, uint64_t address, uint64_t time_ns,
		 uint32_t *ret_place)
{
	return add_place(book, (struct place){ process->serial, address, PLACE_JIT },
			 (struct place_names){ .pid = process->pid, .time_ns = time_ns }, ret_place);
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
int book_add_kernel(struct book *book, uint64_t address, struct kernel_place *ret)
{
	struct kernel_place *known = table_find(&book->kernel_places, &address);
	if (known) {
		*ret = *known;
		return 0;
	}

	const char *name = kallsyms_function(book->namers->kallsyms, address);
	struct kernel_place found = { .role = role_of(name) };
	int err = book_add_named(book, &(struct frame){ .name = name ? name : "[unknown]", .type = FRAME_KERNEL },
				 &found.place);
	if (err)
		return err;

	known = name ? table_insert(&book->kernel_places, &address, NULL) : NULL;
	if (known)
		*known = found;
	*ret = found;
	return 0;
}

int book_add_stack(struct book *book, const uint32_t *places, size_t count, uint32_t *ret_stack)
{
	return intern_add(&book->stacks, places, count * sizeof(*places), ret_stack);
}

/* A place that has its names keeps them, for its file may be closed by now. */
int book_copy_place(struct book *to, const struct book *from, uint32_t *place)
{
	const struct place *original = intern_get(&from->places, *place);
	struct place_names names = from->place_names.items[*place];
	struct stack frames = book_place_names(from, *place);

	if (original->type == PLACE_NAMED) {
		struct frame frame = profile_frame(from->names, frames.frames[0]);
		return book_add_named(to, &frame, place);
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

int book_copy_stack(struct book *to, const struct book *from, uint32_t *stack)
{
	struct stack original = book_stack(from, *stack);
	if (!original.depth)
		return 0;

	CLEANUP(free) uint32_t *places = calloc(original.depth, sizeof(*places));
	if (!places)
		return -ENOMEM;
	for (size_t i = 0; i < original.depth; i++) {
		places[i] = original.frames[i];
		int err = book_copy_place(to, from, &places[i]);
		if (err)
			return err;
	}
	return book_add_stack(to, places, original.depth, stack);
}

size_t book_bytes(const struct book *book)
{
	return intern_bytes(&book->places) + book->place_names.capacity * sizeof(struct place_names) +
	       profile_bytes(book->names) + table_bytes(&book->kernel_places) + intern_bytes(&book->stacks);
}
