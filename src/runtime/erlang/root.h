/* The native frames that started a normal scheduler. Compiled code never returns to them, and keeps no pointer to them.
 * They are the same for all such schedulers of a process. */
#pragma once

#include "runtime/runtime.h"

#define ERLANG_MAX_ROOT_FRAMES 8

struct erlang_root {
	size_t count;
	struct unwind_frame frames[ERLANG_MAX_ROOT_FRAMES]; /* the leaf first */
};

/* Blocks. `registers` is the address of a scheduler's, and `program` the BEAM's file. Leaves `ret` as it is if the
 * frames are not found. */
void erlang_root_find(struct target_reader *memory, const struct unwind_input *input, struct object *program,
		      uint64_t registers, struct erlang_root *ret);
