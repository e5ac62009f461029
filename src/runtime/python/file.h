/* Recognises CPython in a program or library by the symbols that it exports, which stripping leaves. */
#pragma once

#include "object/object.h"
#include "runtime/python/version.h"

struct python_file {
	const struct python_version *version;
	struct python_process process; /* with the file's own addresses */
	uint64_t runtime_bytes;        /* the size of _PyRuntime */
	struct object_symbol evaluator;
	struct object_symbol cold_evaluator; /* zeroed unless the compiler split it and the file has the symbol */
};

/* -ENOENT: it holds no interpreter. -ENOTSUP: a version or build whose frames cannot be read; problem says which. */
int python_file_read(struct object *object, struct problem *problem, struct python_file *ret);
