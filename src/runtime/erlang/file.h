/* Finds the BEAM in a file, which may have no symbols but those that it exports for NIFs. */
#pragma once

#include "object/object.h"
#include "runtime/erlang/abi.h"

struct erlang_file {
	/* An address in the file, which those in the settings count from. */
	uint64_t base;
	struct script_settings settings;
	/* The loop of a dirty scheduler. Zeroes if it has no symbol. */
	struct object_symbol dirty_loop;
};

/* As runtime_ops.recognize. */
int erlang_recognize(struct object *object, struct problem *problem, void *ret_file);
