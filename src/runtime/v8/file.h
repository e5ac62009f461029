/* Reads V8's layout from the constants that Node exports for debuggers. */
#pragma once

#include "object/object.h"
#include "runtime/v8/code.h"

struct v8_file {
	/* Any address in the file's data. */
	uint64_t address;
	struct v8_layout layout;
	struct v8_code_layout code;
	/* What the frame of a regular expression has in place of a context. 0 before V8 11. */
	uint8_t regexp_marker;
	/* Whether V8's built-in functions have symbols. */
	bool names_built_ins;
};

/* -ENOENT if the file has no V8, and -ENOTSUP if it has one that cannot be read. */
int v8_file_read(struct object *object, struct problem *problem, struct v8_file *ret);
