/* A stack as places in objects: what the unwinder makes, and what a runtime splices its own frames into. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNWIND_MAX_FRAMES 8192

enum unwind_code_kind {
	UNWIND_CODE_NONE, /* no code is mapped there */
	UNWIND_CODE_FILE,
	UNWIND_CODE_JIT, /* executable memory that is no ELF file */
};

struct unwind_code {
	enum unwind_code_kind kind;
	struct object *object; /* NULL for a file that could not be opened */
	uint64_t offset;       /* in the file */
	const void *mapping;   /* the caller's own; only handed back */
};

struct unwind_frame {
	/* The address to look up: already less one where it is a return address. It is 0, with UNWIND_CODE_NONE, for
	 * the one frame that is known to be there but cannot be read: the caller of a stack switch in older Go.
	 */
	uint64_t address;
	struct unwind_code code;

	/* The frame is the stack from sp up to cfa. Each is 0 if unknown, as in frames from a chain. */
	uint64_t sp;
	uint64_t cfa;
	uint64_t fp; /* the frame pointer's value in this frame; 0 if unknown */

	bool keeps_frame_pointer; /* the kernel's walk steps rightly from this frame to its caller */
	bool is_start;            /* the root, or libc's start frame: a chain that comes this far is whole */
};

enum unwind_end {
	UNWIND_END_ROOT,
	UNWIND_END_PAST_COPY, /* a longer copy would have gone further */
	UNWIND_END_TOO_DEEP,
	UNWIND_END_NO_RULE,
	UNWIND_END_BAD_RULE,
	UNWIND_END_UNREADABLE_FILE,
	UNWIND_END_UNMAPPED,
	UNWIND_END_BAD_STACK,
	UNWIND_END_STACK_SWITCH,
	UNWIND_END_NO_FRAME_POINTER,
	UNWIND_END_CHAIN_ENDED,
	UNWIND_END_COUNT,
};

/* Large: allocate one and use it again. */
struct unwind_result {
	enum unwind_end end;
	struct unwind_code blame;   /* the code that could not be stepped out of, unless the end is the root */
	uint64_t wanted_address;    /* on another stack: a copy of that would have gone further. 0 if there is none */
	uint32_t other_stacks_used; /* a bit for each of the input's */
	size_t count;
	struct unwind_frame frames[UNWIND_MAX_FRAMES]; /* the leaf first */
};
