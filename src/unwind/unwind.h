/* Registers and stack bytes to a list of frames. It never guesses a caller: where the evidence ends, so does the list,
 * and the result says why. It keeps no state and allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwind/frames.h"

#define UNWIND_MAX_REGISTERS 32

/* In DWARF's numbering. x86-64: rax rdx rcx rbx rsi rdi rbp rsp r8..r15, for a 32-bit process too.
 * arm64: x0..x30, sp. */
struct unwind_registers {
	uint64_t pc;
	uint64_t values[UNWIND_MAX_REGISTERS];
};

/* Pages that could not be read are zeroes. */
struct unwind_stack {
	uint64_t start;
	const void *bytes;
	size_t size;
};

enum unwind_step {
	UNWIND_STEP_DECLINED, /* the code is not known to the hook, and the frame pointer is tried */
	UNWIND_STEP_TAKEN,
	UNWIND_STEP_HAS_FRAME, /* the frame pointer is known to be this code's own, and is followed */
	UNWIND_STEP_ENDS,      /* the frame is the root, or its caller cannot be found */
};

struct unwind_caller {
	/* With UNWIND_STEP_TAKEN. The other registers become unknown. fp is 0 if it is unknown too. */
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	/* With UNWIND_STEP_ENDS. */
	enum unwind_end end;
};

struct cursor;

/* Steps out of a frame of generated code. `cursor` has the frame's registers and the copy of the stack. at_return:
 * the frame made a call, and its address is the return address less one. It is also asked about a leaf in a file, if
 * that one's rule led to no caller. */
typedef enum unwind_step unwind_step_hook(const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
					  struct unwind_caller *ret, void *context);

#define UNWIND_MAX_READS 1024

/* The words of the stack on which a walk depended. Another walk from the same program counter, stack pointer, frame
 * pointer and link register, which finds the same in those words, has the same frames. */
struct unwind_reads {
	/* The walk depended on something else too. */
	bool is_incomplete;
	size_t count;
	uint32_t offsets[UNWIND_MAX_READS];
};

struct unwind_input {
	/* May open objects, but must not free one. */
	struct unwind_code (*find_code)(uint64_t address, void *context);
	void *context;

	const struct unwind_registers *registers;
	struct unwind_stack stack;

	/* Optional: copies of other stacks, made at the same moment, to which the callers may lead. At most 32. */
	const struct unwind_stack *other_stacks;
	size_t other_stack_count;

	/* Optional: the instructions from the program counter on, for JIT code. */
	const uint8_t *code;
	size_t code_bytes;

	/* The kernel's frame-pointer walk of the same sample, the program counter first. Optional for unwind_copy(),
	 * which goes on with it when a frame pointer leads out of the copy. */
	const uint64_t *chain;
	size_t chain_count;

	/* These two are optional, and for unwind_copy(). */
	struct unwind_reads *reads;
	unwind_step_hook *step;
	/* Optional: whether the runtime promises that this JIT code sets up the frame pointer, unless it is a stub
	 * that calls nothing. at_return: it has made a call. It is given step_context too. */
	bool (*promises_frame_pointer)(uint64_t address, bool at_return, void *context);
	void *step_context;
};

/* One word, as a key for the metadata. */
const char *unwind_end_name(enum unwind_end end);

/* From the registers and the stack. */
void unwind_copy(const struct unwind_input *input, struct unwind_result *ret);

/* From the chain alone: keeps its frames for as long as each one's rule shows that the walk was right.
 * Here libc's start frame counts as the root. */
void unwind_chain(const struct unwind_input *input, struct unwind_result *ret);
