/* Puts an interpreter's frames in a native stack, each in place of the call of the evaluator that ran it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct splice_native {
	/* The frame is the stack from sp up to cfa; both are 0 if that is not known. */
	uint64_t sp;
	uint64_t cfa;
	bool is_evaluator;
};

enum splice_type {
	SPLICE_NATIVE,
	SPLICE_INTERPRETED,
	SPLICE_MISSING, /* the interpreter's frames belong here, and could not be read */
};

struct splice_frame {
	enum splice_type type;
	size_t native_index;
	uint64_t handle; /* as given to splice_add_frame() */
};

/* The frames that one call of the evaluator ran. */
struct splice_call {
	size_t first;
	size_t count;
	bool is_open;
	bool has_address;
	uint32_t stack_address;
	size_t native_index;
};

/* How the list of the interpreter's frames ends. */
enum splice_end {
	SPLICE_END_ROOT,
	SPLICE_END_NO_FRAMES,
	SPLICE_END_CUT,
};

enum splice_rule {
	/* Calls and evaluators pair off, so their numbers tell whether the innermost is being entered or left. */
	SPLICE_BY_COUNT = 1 << 0,
	/* The interpreter also runs its evaluator for what is no call. So one that is left over lacks no frames. */
	SPLICE_SPARE_EVALUATORS = 1 << 1,
};

/* A zeroed one is ready. All lists have the leaf first. */
struct splice {
	ARRAY(struct splice_native) native; /* the caller fills it */
	bool native_is_whole;
	ARRAY(struct splice_frame) result;

	ARRAY(uint64_t) frames;
	ARRAY(struct splice_call) calls;
};

void splice_release(struct splice *splice);

static inline void splice_release_cleanup(struct splice *splice)
{
	splice_release(splice);
}

/* These three return 0 or -ENOMEM. */
int splice_add_frame(struct splice *splice, uint64_t handle);
/* The frames since the last such call ran in one call of the evaluator. `stack_address` may be NULL; else it is the low
 * half of an address in that call's native frame. */
int splice_end_call(struct splice *splice, const uint32_t *stack_address);
/* Makes the result. Frames whose native ones were cut off come last. */
int splice_join(struct splice *splice, enum splice_end end, unsigned rules);
