/* One window's stacks. They are kept as places in code, and named late and in bulk: once for each distinct place. */
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "kernel/kallsyms.h"
#include "object/modules.h"
#include "profile/profile.h"
#include "resolve/label_texts.h"
#include "runtime/runtimes.h"
#include "unwind/repeats.h"

/* The empty stack, in every stack table. */
#define EMPTY_STACK 0

enum place_type {
	PLACE_NAMED,
	PLACE_NATIVE,
	/* JIT code that has no name yet, and a runtime's frame that has. */
	PLACE_JIT,
	PLACE_RUNTIME,
};

struct place {
	/* A module's ID, or a process's serial. */
	uint64_t owner;
	/* A file offset, an address in the process, the hash of a runtime's names, or a name's number. */
	uint64_t address;
	uint64_t type;
};

/* What a kernel function says about the stack that it is in. */
enum kernel_role {
	KERNEL_ORDINARY,
	KERNEL_UNNAMED,
	/* Ours, or the kernel's way of calling ours. */
	KERNEL_TRACING,
	KERNEL_SWITCH,
	KERNEL_INTERRUPT_ENTRY,
	KERNEL_TIMER,
	/* Work that a task does for itself on its way back from an interrupt. */
	KERNEL_TASK_WORK,
};

struct kernel_place {
	uint32_t place;
	enum kernel_role role;
};

struct place_names {
	/* Into stack table.name_lists, the outermost first. A count of 0: not named yet. */
	uint32_t first;
	uint32_t count;
	/* For PLACE_JIT: whose code it is, and when it ran. */
	uint32_t pid;
	uint64_t time_ns;
};

struct namers {
	struct modules *modules;
	struct kallsyms *kallsyms;
	/* Optional. Gives one frame with the names of JIT code, and returns whether there is one. */
	bool (*name_jit)(uint32_t pid, uint64_t address, uint64_t time_ns, struct runtime_stack *ret, void *context);
	void *context;
};

struct stack_table {
	unsigned references;
	/* Its contents have been moved out; see stack_table_close(). */
	bool is_closed;
	const struct namers *namers;
	struct intern places;
	ARRAY(struct place_names) place_names;
	/* Every native place before this one has been listed for naming. */
	uint32_t first_unlisted;
	/* Used for its frames alone. */
	struct profile *names;
	ARRAY(uint32_t) name_lists;
	struct table kernel_places;
	struct label_texts texts;
	/* Places, the leaf first. */
	struct intern stacks;
	/* What was made of recent copies. Its results are numbers in this table. */
	struct repeats repeats;
	/* The path of each file with unnamed code to the bits of its object_notes() or its error. */
	struct intern troubled_paths;
	ARRAY(struct file_trouble {
		unsigned notes;
		int error;
	})
	troubles;
};

int stack_table_new(const struct namers *namers, struct stack_table **ret);
/* Drops one reference. */
void stack_table_free(struct stack_table *stacks);
DEFINE_CLEANUP(struct stack_table *, stack_table_free)

/* For work that may block, and so may outlast the window. */
struct stack_table *stack_table_ref(struct stack_table *stacks);

/* Makes *stacks the caller's alone. Whoever else has a reference is left with an empty table, which nobody reads. */
int stack_table_close(struct stack_table **stacks);

int stack_table_add_named(struct stack_table *stacks, const struct frame *frame, uint32_t *ret_place);
int stack_table_add_marker(struct stack_table *stacks, const char *text, uint32_t *ret_place);
int stack_table_add_native(struct stack_table *stacks, const struct module *module, uint64_t offset,
			   uint32_t *ret_place);
int stack_table_add_jit(struct stack_table *stacks, const struct process *process, uint64_t address, uint64_t time_ns,
			uint32_t *ret_place);
int stack_table_add_runtime(struct stack_table *stacks, const struct process *process,
			    const struct runtime_names *names, uint32_t *ret_place);
int stack_table_add_kernel(struct stack_table *stacks, uint64_t address, struct kernel_place *ret);

int stack_table_add_stack(struct stack_table *stacks, const uint32_t *places, size_t count, uint32_t *ret_stack);
int stack_table_copy_place(struct stack_table *to, const struct stack_table *from, uint32_t *place);
int stack_table_copy_stack(struct stack_table *to, const struct stack_table *from, uint32_t *stack);

static inline struct stack stack_table_get(const struct stack_table *stacks, uint32_t stack)
{
	return (struct stack){ intern_get(&stacks->stacks, stack),
			       intern_size(&stacks->stacks, stack) / sizeof(uint32_t) };
}

/* Gives a place that has no names these, the outermost first. */
int stack_table_set_names(struct stack_table *stacks, uint32_t place, const struct frame *frames, size_t count);

struct unnamed_place {
	struct place where;
	uint32_t place;
};

/* Sorted by type and owner; the caller frees the list. Unless `is_last`, it has only the native places that no earlier
 * call has listed. */
int stack_table_list_unnamed(struct stack_table *stacks, bool is_last, struct unnamed_place **ret, size_t *ret_count);

/* Names places of one type and owner. It may block. */
int stack_table_name(struct stack_table *stacks, const struct unnamed_place *places, size_t count);

/* Marks all that is left as unnamed, with no I/O. After this every place has one or more names. */
int stack_table_name_rest(struct stack_table *stacks);

/* The numbers of a place's frames in stack table->names, the outermost first. */
static inline struct stack stack_table_place_names(const struct stack_table *stacks, uint32_t place)
{
	const struct place_names *names = &stacks->place_names.items[place];
	return (struct stack){ names->count ? stacks->name_lists.items + names->first : NULL, names->count };
}

size_t stack_table_bytes(const struct stack_table *stacks);
