/* The table that Go's linker leaves in every program for the runtime's own tracebacks, stripped or not.
 * Reads the layouts of Go 1.18 and later, in place. Addresses are ELF virtual addresses. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct go_table;

/* Cheap, and the Elf must outlive the table. -ENOENT: not a Go program. -EBADMSG: damaged, or an unknown layout. */
int go_table_open(Elf *elf, struct go_table **ret);
void go_table_free(struct go_table *table);
DEFINE_CLEANUP(struct go_table *, go_table_free)

struct go_function {
	uint64_t start;
	const char *name;
	bool top_frame; /* a stack's root, as runtime.goexit and runtime.mstart are */
	bool writes_sp; /* it switches stacks, so its frame size may not lead to its caller */
	uint64_t record;
};

/* False for an address that is not in Go code, as with the C code of a cgo program. */
bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *ret);

/* By its full name, such as "runtime.main". It looks through them all. */
bool go_find_by_name(const struct go_table *table, const char *name, uint64_t *ret_start, uint64_t *ret_end);

/* How far the stack pointer at address is below its value on entry to the function. False if unknown. */
bool go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address,
		   uint32_t *ret_bytes);

struct go_frame {
	const char *function;
	const char *file; /* NULL if unknown */
	uint32_t line;
};

/* Innermost first, the function itself last. Returns the count, from 1 to max_frames. */
size_t go_frames(const struct go_table *table, const struct go_function *function, uint64_t address,
		 struct go_frame *ret_frames, size_t max_frames);
