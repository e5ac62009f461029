/* Registers and stack bytes to a list of frames. It never guesses a caller: where the evidence ends, so does the list,
 * and the result says why. It keeps no state and allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNWIND_MAX_FRAMES 8192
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

/* A return address that a return probe has replaced. */
struct unwind_probe {
	uint64_t slot; /* where it is on the stack; on arm64, the stack pointer on entry to the probed function */
	uint64_t return_address;
};

struct unwind_input {
	/* May open objects, but must not free one. */
	struct unwind_code (*find_code)(uint64_t address, void *context);
	void *context;

	const struct unwind_registers *registers;
	struct unwind_stack stack;

	/* The kernel's frame-pointer walk of the same sample, the program counter first. Optional for unwind_copy(),
	 * which goes on with it when a frame pointer leads out of the copy. */
	const uint64_t *chain;
	size_t chain_count;

	const struct unwind_probe *probes; /* optional */
	size_t probe_count;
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

/* One word, as a key for the metadata. */
const char *unwind_end_name(enum unwind_end end);

/* Large: allocate one and use it again. */
struct unwind_result {
	enum unwind_end end;
	struct unwind_code blame; /* the code that could not be stepped out of, unless the end is the root */
	size_t count;
	struct unwind_frame frames[UNWIND_MAX_FRAMES]; /* the leaf first */
};

/* From the registers and the stack. */
void unwind_copy(const struct unwind_input *input, struct unwind_result *ret);

/* From the chain alone: keeps its frames for as long as each one's rule shows that the walk was right.
 * Here libc's start frame counts as the root. */
void unwind_chain(const struct unwind_input *input, struct unwind_result *ret);
