/* What the unwinder needs of a process that is stopped under ptrace. Failure ends the program. */
#pragma once

#include <sys/types.h>

#include "abi/records.h"
#include "base/array.h"
#include "base/units.h"
#include "object/object.h"
#include "unwind/unwind.h"

#define TRACEE_CHAIN_FRAMES 127

#ifdef __x86_64__
enum {
	TRACEE_FP = 6,
	TRACEE_SP = 7
};
#else
enum {
	TRACEE_FP = 29,
	TRACEE_LR = 30,
	TRACEE_SP = 31
};
#endif

struct region {
	uint64_t start, end, offset, inode;
	struct object *object;
};

struct tracee {
	struct objects *objects;
	pid_t tid;
	size_t word_bytes;
	ARRAY(struct region) regions; /* newest last */
	struct unwind_registers registers;
	uint64_t chain[TRACEE_CHAIN_FRAMES];
	uint8_t code[LEAF_CODE_BYTES];
	uint8_t stack[64 * KIB];
};

/* Valid until the next call. */
struct unwind_input tracee_sample(struct tracee *tracee, pid_t tid);

/* A sample does this by itself only when its leaf is in new code. */
void tracee_read_regions(struct tracee *tracee);

/* From the last sample's stack. */
uint64_t tracee_word(const struct tracee *tracee, const struct unwind_stack *stack, uint64_t address);
