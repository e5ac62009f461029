/* One window's stacks. They are kept as places in code, and named late and in bulk: once for each distinct place. */
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "proc/kallsyms.h"
#include "profile/profile.h"
#include "symbolize/modules.h"

/* The empty stack, in every book. */
#define BOOK_NO_STACK 0

enum place_type {
	PLACE_NAMED,
	PLACE_NATIVE,
	PLACE_JIT,
};

struct place {
	/* A module's ID, or a process's serial. */
	uint64_t owner;
	/* A file offset, an address in the process, or for PLACE_NAMED the name's number. */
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
	/* Into book.name_lists, the outermost first. A count of 0: not named yet. */
	uint32_t first;
	uint32_t count;
	/* For PLACE_JIT: whose code it is, and when it ran. */
	uint32_t pid;
	uint64_t time_ns;
};

struct namers {
	struct modules *modules;
	struct kallsyms *kallsyms;
	/* Optional. Fills in a name for JIT code, and returns whether there is one. */
	bool (*name_jit)(uint32_t pid, uint64_t address, uint64_t time_ns, struct frame *ret, void *context);
	void *context;
};

struct book {
	const struct namers *namers;
	struct intern places;
	ARRAY(struct place_names) place_names;
	/* No native place before this one lacks its names. */
	uint32_t first_unnamed;
	/* Used for its frames alone. */
	struct profile *names;
	ARRAY(uint32_t) name_lists;
	struct table kernel_places;
	/* Places, the leaf first. */
	struct intern stacks;
	/* The path of each file with unnamed code to the bits of its object_notes() or its error. */
	struct intern troubled_paths;
	ARRAY(struct file_trouble {
		unsigned notes;
		int error;
	})
	troubles;
};

int book_new(const struct namers *namers, struct book **ret);
void book_free(struct book *book);
DEFINE_CLEANUP(struct book *, book_free)

int book_add_named(struct book *book, const struct frame *frame, uint32_t *ret_place);
int book_add_marker(struct book *book, const char *text, uint32_t *ret_place);
int book_add_native(struct book *book, const struct module *module, uint64_t offset, uint32_t *ret_place);
int book_add_jit(struct book *book, const struct process *process, uint64_t address, uint64_t time_ns,
		 uint32_t *ret_place);
int book_add_kernel(struct book *book, uint64_t address, struct kernel_place *ret);

int book_add_stack(struct book *book, const uint32_t *places, size_t count, uint32_t *ret_stack);
int book_copy_place(struct book *to, const struct book *from, uint32_t *place);
int book_copy_stack(struct book *to, const struct book *from, uint32_t *stack);

static inline struct stack book_stack(const struct book *book, uint32_t stack)
{
	return (struct stack){ intern_get(&book->stacks, stack), intern_size(&book->stacks, stack) / sizeof(uint32_t) };
}

/* Names the native places that have no name yet. Call it before their modules are swept. */
int book_name_native(struct book *book);

/* Names all that is left. After this every place has one or more names. */
int book_name_all(struct book *book);

/* The numbers of a place's frames in book->names, the outermost first. */
static inline struct stack book_place_names(const struct book *book, uint32_t place)
{
	const struct place_names *names = &book->place_names.items[place];
	return (struct stack){ book->name_lists.items + names->first, names->count };
}

size_t book_bytes(const struct book *book);
