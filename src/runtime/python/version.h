/* The releases of CPython whose frames can be read. The offsets hold for x86-64 and arm64. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/python/abi.h"

enum python_line_format {
	PYTHON_LINES_STEPS,     /* 3.9's co_lnotab */
	PYTHON_LINES_RANGES,    /* 3.10's co_linetable */
	PYTHON_LINES_LOCATIONS, /* since 3.11 */
};

struct python_version {
	unsigned minor;
	bool free_threaded;
	struct python_layout layout;

	/* What user space alone reads: line tables, and where code has no qualified name, classes. */
	enum python_line_format line_format;
	uint16_t code_lines;
	uint16_t bytes_size;
	uint16_t bytes_text;
	uint16_t type_flags;
	uint16_t type_dict;
	uint16_t type_mro;
	uint16_t tuple_items;
	uint16_t dict_keys;
	uint16_t function_code;
	uint16_t function_name;

	/* Since 3.13 _PyRuntime begins with a list of offsets. These are where it has those that a patch release or a
	 * build option may move. */
	uint16_t published_runtime_interpreters;
	uint16_t published_interpreter_next;
	uint16_t published_interpreter_threads;
};

extern const struct python_version python_versions[];
extern const size_t python_version_count;

/* For Python 3.MINOR; NULL if it is not known. */
const struct python_version *python_version_find(unsigned minor, bool free_threaded);
