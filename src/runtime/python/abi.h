/* What BPF and user space share about CPython: where an interpreter keeps its frames, and the record of one thread's.
 * A record carries its names as text, so it stays true when code objects are freed or the process ends. */
#pragma once

#include <linux/types.h>

#include "abi/runtimes.h"

/* How the frames of one call of the evaluator are told from those of the next. */
enum python_style {
	PYTHON_STYLE_FRAME_PER_CALL, /* 3.9, 3.10 */
	PYTHON_STYLE_ENTRY_FLAG,     /* 3.11: the first frame of a call is flagged */
	PYTHON_STYLE_ENTRY_FRAME,    /* since 3.12: a frame without code, on the C stack, comes before them */
};

/* Byte offsets, each named OBJECT_FIELD. A "call" is CPython's CFrame, which lies on the evaluator's C stack. */
struct python_layout {
	__u16 style;
	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame; /* 0: the frame is found through the call */
	__u16 thread_call;  /* 0: there are no calls */
	__u16 call_previous;
	__u16 call_frame;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	__u16 frame_entry;
	__u16 frame_locals; /* only where code has no qualified name */
	__u16 frame_arguments;
	__u16 entry_owner; /* not an offset: the least value at frame_entry that makes an entry frame */
	__u16 object_type;
	__u16 code_name;
	__u16 code_file;
	__u16 code_first_line;
	__u16 code_instructions;
	__u16 string_length;
	__u16 string_state;
	__u16 string_kind_bit; /* not an offset: where in the state `kind`, `compact` and `ascii` begin */
	__u16 string_ascii_text;
	__u16 string_wide_text;
	__u16 unused;
};

/* How far pthread_self() may lie below the thread pointer. On arm64 that is a struct pthread, whose size depends on the
 * C library; glibc's is the largest, and another thread's is at least two of those away. */
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define PYTHON_MAX_DESCRIPTOR_BYTES 3072
#else
#define PYTHON_MAX_DESCRIPTOR_BYTES 0
#endif

/* One process's interpreter. */
struct python_process {
	__u64 runtime;   /* &_PyRuntime */
	__u64 code_type; /* &PyCode_Type */
	struct python_layout layout;
};

static inline void python_move(struct python_process *process, __u64 distance)
{
	process->runtime += distance;
	process->code_type += distance;
}

enum python_end {
	PYTHON_END_ROOT,
	PYTHON_END_NO_FRAMES,
	PYTHON_END_TOO_DEEP,
	PYTHON_END_UNREADABLE,
};

enum python_item_type {
	PYTHON_ITEM_TEXT,
	PYTHON_ITEM_CODE,
	PYTHON_ITEM_FRAME,
	PYTHON_ITEM_CALL,
};

/* Items start at aligned offsets, with their type, and refer to earlier ones by offset. */
#define PYTHON_ITEM_ALIGNMENT 8
#define PYTHON_NO_ITEM 0xffff
#define PYTHON_MAX_TEXT_BYTES 256

/* Followed by its characters. */
struct python_text_item {
	__u8 type;
	__u8 character_bytes; /* 1, 2 or 4 */
	__u16 size;
};

struct python_code_item {
	__u8 type;
	__u8 unused[3];
	__u16 name;
	__u16 file;
	__u64 first_line;
	__u64 address;
	/* Where code has no qualified name: the first local and its type, through which a method's class is found. */
	__u64 argument;
	__u64 argument_type;
};

struct python_frame_item {
	__u8 type;
	__u8 unused;
	__u16 code;
	__s32 instruction; /* f_lasti; since 3.11, in bytes */
};

/* The frames since the last such item ran in one call of the evaluator. */
struct python_call_item {
	__u8 type;
	__u8 unused[3];
	__u32 stack_address; /* the low half of an address in that call's native frame */
};

/* Followed by its items, the leaf first. */
struct python_stack {
	__u32 item_bytes;
	__u32 end;
	/* With PYTHON_END_ROOT, the first argument of the outermost frame, if that has any. */
	__u64 root_argument;
};

#define PYTHON_MAX_STACK_BYTES RUNTIME_MAX_RECORD_BYTES

#define PYTHON_BLOCK_BYTES 256
#define PYTHON_SEEN_OBJECTS 64

/* The state of runtime/python/walk.h. */
struct python_walk {
	struct python_process process;
	__u64 thread_pointer;
	__u64 context; /* the includer's own */

	/* Addresses in the target, of what is looked at next. */
	__u64 interpreter;
	__u64 thread;
	__u64 call;
	__u64 frame;
	__u64 added_frame; /* the one that was recorded last */

	/* While the innermost call may be only half linked: the frame that made it. */
	__u64 outer_frame;
	__u64 is_unsure;

	struct python_stack stack;
	__u64 word;
	union {
		__u8 as__u8[PYTHON_BLOCK_BYTES];
		__u32 as__u32[PYTHON_BLOCK_BYTES / sizeof(__u32)];
		__u64 as__u64[PYTHON_BLOCK_BYTES / sizeof(__u64)];
	} block;

	/* Strings and code objects that the record has already, and their items. */
	__u64 seen_slots; /* a bit for each that is in use */
	__u64 seen_objects[PYTHON_SEEN_OBJECTS];
	__u16 seen_items[PYTHON_SEEN_OBJECTS];
};
