/* Reads one goroutine of a process that goes on running. */
#pragma once

#include "base/array.h"
#include "base/units.h"
#include "runtime/go/layout.h"

#define GO_MAX_STACK_BYTES (64 * KIB)

typedef ARRAY(uint8_t) go_stack_bytes;

/* What is kept of a goroutine from one look to the next. A zeroed one has not been seen. */
struct go_memo {
	uint64_t address;
	/* Which wait it is in, and a hash of all that was read of it but its stack. */
	uint32_t wait;
	uint32_t state;
	/* For how many more looks it counts as one that has moved lately. */
	uint8_t liveliness;
};

enum go_finding {
	/* It is running or has ended; it waits in a system call, which its thread shows; or it is the runtime's own. */
	GO_NOT_WAITING,
	GO_UNCHANGED,
	GO_WAITING,
};

struct go_goroutine {
	struct go_memo memo;
	enum go_finding finding;

	/* The rest is for GO_WAITING. It is new if the goroutine was seen elsewhere before. */
	bool is_new_wait;
	bool is_runnable;
	uint8_t reason;
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	uint64_t link;
	/* Where the stack is among the bytes. */
	size_t stack_start;
	size_t stack_size;
};

/* goroutine->memo must be set. It appends at most GO_MAX_STACK_BYTES to `stacks`. */
void go_goroutine_read(struct target_reader *memory, const struct go_layout *layout, struct go_goroutine *goroutine,
		       go_stack_bytes *stacks);
