/* The record of one scheduler's Erlang frames. It is a record of runtime/script/abi.h with items of its own: a head,
 * and then texts and frames. */
#pragma once

#include "runtime/erlang/layout.h"
#include "runtime/script/abi.h"

#define ERLANG_ITEM_HEAD 0x80
#define ERLANG_LEAF_CODE_BYTES 192

enum erlang_head_flag {
	ERLANG_IS_DIRTY = 1 << 0,
	/* The scheduler runs no process. */
	ERLANG_IS_SCHEDULING = 1 << 1,
	/* Only unwinding the C code can confirm `stack`. */
	ERLANG_STACK_IS_UNSURE = 1 << 2,
	ERLANG_HAS_LEAF = 1 << 3,
};

struct erlang_head {
	__u8 type;
	__u8 flags;
	/* How much of `code`, counted from its end, is the leaf function's. */
	__u16 code_bytes;
	/* Where the leaf function's part of the stack begins. Slots count words from `stack`. */
	__u32 leaf_slot;
	/* The address of the scheduler's ErtsSchedulerRegisters. */
	__u64 registers;
	/* The process's stack is from `stack` to `heap_end`. */
	__u64 heap_top;
	__u64 stack;
	__u64 heap_end;
	/* The instructions before the place that the leaf function has come to. */
	__u8 code[ERLANG_LEAF_CODE_BYTES];
};

enum erlang_frame_flag {
	/* It stands for frames that were not read. */
	ERLANG_FRAME_MISSING = SCRIPT_FIRST_OWN_FLAG,
	/* It is from the link register, which may be out of date. */
	ERLANG_FRAME_LINKED = SCRIPT_FIRST_OWN_FLAG << 1,
};

#define ERLANG_NO_SLOT 0xffff

/* Equal return addresses in a row are one frame, as in the runtime's own backtraces. */
struct erlang_frame_item {
	struct script_frame_item names;
	__u64 address;
	__u32 line;
	/* Of the last of those addresses; ERLANG_NO_SLOT if that is too far up, or it was not on the stack. */
	__u16 slot;
	__u16 arity;
};
