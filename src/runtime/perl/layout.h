/* Where Perl keeps its frames. Offsets are in bytes, and named OBJECT_FIELD. The tests compare them with Perl's
 * headers. */
#pragma once

#include <linux/types.h>

/* These are the same in every release. Each "stack" has an array of "contexts", one for each call, block and loop. A
 * "statement" is a COP, a "sub" a CV, a "glob" a GV and a "key" a HEK. Values keep most of their fields in a "body". */
enum perl_constant {
	PERL_STACK_VALUES = 0,
	PERL_STACK_CONTEXTS = 8,
	PERL_STACK_PREVIOUS = 16,
	PERL_STACK_TOP = 32,
	PERL_CONTEXT_BYTES = 104,
	PERL_CONTEXT_STATEMENT = 16,
	PERL_CONTEXT_RETURN = 48,
	PERL_CONTEXT_SUB = 72,
	PERL_CONTEXT_OLD_DEPTH = 80,
	PERL_STATEMENT_LINE = 36,
	PERL_STATEMENT_FILE = 48,
	PERL_VALUE_FLAGS = 12,
	PERL_VALUE_ITEMS = 16,
	PERL_SUB_PACKAGE = 32,
	PERL_SUB_NAME = 56,
	PERL_SUB_FILE = 64,
	PERL_SUB_FLAGS = 92,
	PERL_SUB_DEPTH = 96,
	PERL_GLOB_NAME = 32,
	PERL_GLOB_PACKAGE = 40,
	PERL_HASH_LAST_BUCKET = 24,
	PERL_HASH_BODY_BYTES = 32,
	PERL_EXTRA_NAME_COUNT = 28,
	PERL_KEY_LENGTH = 4,
	PERL_KEY_TEXT = 8,

	PERL_CONTEXT_TYPE_MASK = 0xf,
	PERL_CONTEXT_IS_SUB = 9,
	PERL_CONTEXT_IS_EVAL = 11,
	PERL_EVAL_IS_BLOCK = 0x40,
	PERL_TYPE_MASK = 0xff,
	PERL_TYPE_GLOB = 9,
	PERL_TYPE_ARRAY = 11,
	PERL_TYPE_HASH = 12,
	PERL_TYPE_SUB = 13,
	PERL_SUB_HAS_OWN_NAME = 0x8000,
	PERL_HASH_HAS_EXTRA = 0x2000000,
};

struct perl_layout {
	__u16 interpreter_statement;
	__u16 interpreter_values;
	__u16 interpreter_stack;
	/* A package's name is in the extra part of its hash. Otherwise that follows the buckets. */
	__u16 has_extra_in_body;
};

struct perl_process {
	struct perl_layout layout;
	/* A build without threads has variables for the statement and the stack, and a glob in place of a file's name.
	 */
	__u16 has_threads;
	__u64 statement;
	__u64 stack;
};
