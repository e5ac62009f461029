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

/* Where an instance's attributes are. Since 3.11 it has no dictionary until one is asked for. */
enum python_attributes {
	PYTHON_ATTRIBUTES_IN_DICT,        /* 3.9, 3.10 */
	PYTHON_ATTRIBUTES_BEFORE_DICT,    /* 3.11: a pointer to the values lies before that to the dictionary */
	PYTHON_ATTRIBUTES_DICT_OR_VALUES, /* 3.12: one pointer is either, and is odd for the values */
	PYTHON_ATTRIBUTES_INLINE,         /* since 3.13: the values follow the object */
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

	/* For the names of threads. */
	enum python_attributes attributes;
	uint16_t dict_before_object; /* how far before an instance the pointer to its dictionary is */
	uint16_t dict_values;
	uint16_t type_dict_offset;
	uint16_t type_basic_size;
	uint16_t type_cached_keys;
	uint16_t keys_index_bits;
	uint16_t keys_kind;
	uint16_t keys_entry_count;
	uint16_t keys_index;
	uint16_t values_items;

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
