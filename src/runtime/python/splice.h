/* Puts a thread's Python frames in its native stack, each in place of the call of the evaluator that ran it. */
#pragma once

#include "base/array.h"
#include "runtime/python/record.h"

struct splice_native {
	/* The frame is the stack from sp up to cfa; both are 0 if that is not known. */
	uint64_t sp;
	uint64_t cfa;
	bool is_evaluator;
};

enum splice_type {
	SPLICE_NATIVE,
	SPLICE_PYTHON,
	SPLICE_MISSING, /* Python frames belong here, and could not be read */
};

struct splice_frame {
	enum splice_type type;
	size_t native_index;
	struct python_frame_item python;
};

/* The Python frames that one call of the evaluator ran. */
struct splice_call {
	size_t first;
	size_t count;
	bool has_address;
	uint32_t stack_address;
	size_t native_index;
};

/* A zeroed one is ready, and can be used again and again. All lists have the leaf first. */
struct splice {
	ARRAY(struct splice_native) native; /* the caller fills it */
	bool native_is_whole;
	ARRAY(struct splice_frame) result;

	ARRAY(struct python_frame_item) frames;
	ARRAY(struct splice_call) calls;
};

void python_splice_release(struct splice *splice);

static inline void python_splice_release_cleanup(struct splice *splice)
{
	python_splice_release(splice);
}

/* Python frames whose native ones were cut off come last. Returns 0 or -ENOMEM. */
int python_splice(struct splice *splice, enum python_style style, struct python_record record);
