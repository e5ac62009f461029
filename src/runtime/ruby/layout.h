/* Where Ruby keeps its frames. Offsets are in bytes, and named OBJECT_FIELD. The tests compare them with the header
 * that Ruby installed up to 3.2. */
#pragma once

#include <linux/types.h>

/* These are the same in every release. A "context" is an execution context, of which each fiber has one. A "method" is
 * a method entry, "code" is an instruction sequence, and an "environment" holds a frame's flags and variables. */
enum ruby_constant {
	RUBY_CONTEXT_STACK = 0,
	RUBY_CONTEXT_STACK_WORDS = 8,
	RUBY_CONTEXT_FRAME = 16,
	RUBY_CONTEXT_THREAD = 48,
	RUBY_FRAME_INSTRUCTION = 0,
	RUBY_FRAME_CODE = 16,
	RUBY_FRAME_ENVIRONMENT = 32,
	RUBY_CODE_BODY = 16,
	RUBY_BODY_LENGTH = 4,
	RUBY_BODY_INSTRUCTIONS = 8,
	RUBY_BODY_PATH = 64,
	RUBY_BODY_LABEL = 80,
	RUBY_METHOD_DEFINITION = 16,
	RUBY_METHOD_OWNER = 32,
	RUBY_DEFINITION_NAME = 32,
	RUBY_SPECIAL_VARIABLES_METHOD = 8,
	RUBY_STRING_LENGTH = 16,
	RUBY_STRING_POINTER = 24,
	RUBY_ARRAY_ITEMS = 16,
	RUBY_ARRAY_POINTER = 32,
	RUBY_MOVED_DESTINATION = 16,
	RUBY_LINE_ENTRY_BYTES = 12,

	RUBY_TYPE_MASK = 0x1f,
	RUBY_TYPE_CLASS = 0x02,
	RUBY_TYPE_MODULE = 0x03,
	RUBY_TYPE_STRING = 0x05,
	RUBY_TYPE_ARRAY = 0x07,
	RUBY_TYPE_MOVED = 0x1e,
	/* Internal objects have a second type in their flags. */
	RUBY_INTERNAL_MASK = 0xf01f,
	RUBY_INTERNAL_SPECIAL_VARIABLES = 0x201a,
	RUBY_INTERNAL_METHOD = 0x601a,
	RUBY_INTERNAL_CODE = 0x701a,
	RUBY_STRING_IS_ON_HEAP = 0x2000,
	RUBY_ARRAY_IS_EMBEDDED = 0x2000,

	RUBY_ENVIRONMENT_IS_LOCAL = 0x02,
	RUBY_FRAME_IS_FINISH = 0x20,
	RUBY_FRAME_IS_C = 0x80,
	RUBY_FRAME_KIND_MASK = 0x7fff0001,
	RUBY_FRAME_KIND_C_METHOD = 0x55550001,
	RUBY_FRAME_KIND_DUMMY = 0x79990001,
};

/* Up to 3.2 a class's name, and a singleton's object, are among its instance variables. */
enum ruby_class_parts {
	RUBY_PARTS_IN_FIELDS,
	RUBY_PARTS_IN_TABLE,
	RUBY_PARTS_BY_SHAPE,
};

/* Only in 3.1. */
enum {
	RUBY_CLASS_EXTENSION = 24,
	RUBY_EXTENSION_VARIABLES = 8,
	RUBY_TABLE_END = 40,
	RUBY_TABLE_ENTRIES = 48,
	RUBY_ENTRY_KEY = 8,
	RUBY_ENTRY_BYTES = 24,
};

/* Only in 3.2. The "machine" is the rb_vm_t, which has two mutexes before its shapes. */
enum {
	RUBY_THREAD_MACHINE = 32,
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
	RUBY_MACHINE_SHAPES = 392,
#else
	RUBY_MACHINE_SHAPES = 376,
#endif
	RUBY_OBJECT_SHAPE = 4,
	RUBY_CLASS_VARIABLES = 32,
	RUBY_SHAPE_NAME = 8,
	RUBY_SHAPE_COUNT = 16,
	RUBY_SHAPE_PARENT = 28,
	RUBY_SHAPE_BYTES = 32,
};

struct ruby_layout {
	__u16 thread_context;
	__u16 frame_bytes;
	__u16 string_embedded_text;
	__u16 class_parts;
	/* These two are offsets of fields, or else the IDs of `__classpath__` and `__attached__`. */
	__u16 class_name;
	__u16 singleton_object;
	__u16 class_is_singleton; /* a flag */
	__u16 last_operator;      /* the greatest ID that is its own serial number */
};

struct ruby_process {
	struct ruby_layout layout;
	/* The table from IDs to names; 0 if it was not found. */
	__u64 symbols;
};
