/* One step of a stack, and what its name says about it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum frame_type {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_JIT,
	/* Inlined into the frame before it. */
	FRAME_INLINED,
	/* Not code: "[truncated]", "[lost]", "[sleeping]", "--". */
	FRAME_MARKER,
	FRAME_TYPE_COUNT,
};

/* Only the name is required. Strings that were not given read back as "". */
struct frame {
	/* Without the suffix of its type. */
	const char *name;
	enum frame_type type;
	uint32_t line;
	const char *file;
	/* For native code: the mapped file, its build ID in hex, and the code's offset in that file. */
	const char *module;
	const char *build_id;
	uint64_t address;
};

/* How much of its stacks a profile is read for. Each level is quicker to read than the one before. */
enum stack_detail {
	DETAIL_ALL,
	/* A frame's name, type and module. */
	DETAIL_FUNCTIONS,
	/* A frame's name and type. */
	DETAIL_NAMES,
	/* Only weights, times and labels: every stack is empty. */
	DETAIL_NO_STACKS,
	DETAIL_COUNT,
};

/* "_[k]" and the like; "" for user frames and markers. */
const char *frame_suffix(enum frame_type type);

/* The type that a name such as "schedule_[k]" or "[lost]" shows, and the name's length without the suffix. */
enum frame_type frame_classify(const char *text, size_t length, size_t *ret_name_length);

/* Whether the name stands for code without one, as "[libfoo.so.1+0x1a40]" or "[unknown]" do. */
bool frame_is_unnamed(const char *name);

/* Whether a marker says that its stack is not whole, as "[truncated]" and "[missing Ruby frames]" do. */
bool frame_marks_gap(const char *name);

/* Markers for frames that thinning has dropped. The second is for those that held the site of a wait. */
#define FRAME_THINNED_PREFIX "[thinned"
#define FRAME_THINNED FRAME_THINNED_PREFIX "]"
#define FRAME_THINNED_SITE FRAME_THINNED_PREFIX " site]"
