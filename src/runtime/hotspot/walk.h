/* Steps out of the frames of a JVM's generated code, given a copy of the stack and the notes about it.
 *
 * A frame that has called Java is in a known state. A leaf or a stub may be in any, so there the places where the JVM
 * keeps a return address are tried in order, and one counts only if the callers above it are sound too. */
#pragma once

#include "runtime/hotspot/blob.h"
#include "unwind/cursor.h"

struct hotspot_position {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
};

enum hotspot_frame_kind {
	/* Java frames were here, and cannot be read. */
	HOTSPOT_FRAME_MISSING,
	/* These two are not shown: where the JVM calls Java, and a step between a call and its callee. */
	HOTSPOT_FRAME_TRAMPOLINE,
	HOTSPOT_FRAME_CALL_STUB,
	/* The interpreter, between two methods. */
	HOTSPOT_FRAME_INTERPRETER,
	/* These have a note. */
	HOTSPOT_FRAME_INTERPRETED,
	HOTSPOT_FRAME_COMPILED,
	HOTSPOT_FRAME_STUB,
};

struct hotspot_frame {
	enum hotspot_frame_kind kind;
	/* In the bytecodes if it is interpreted, and the scope if it is compiled. */
	int32_t place;
	struct hotspot_note note;
};

static inline bool hotspot_frame_is_method(const struct hotspot_frame *frame)
{
	return frame->kind == HOTSPOT_FRAME_INTERPRETED || frame->kind == HOTSPOT_FRAME_COMPILED;
}

struct hotspot_walk {
	const struct hotspot_vm *vm;
	const struct cursor *cursor;
	/* The instructions at the program counter, unless that is a return address. */
	struct code code;

	bool (*find_note)(struct hotspot_walk *walk, uint64_t address, bool is_method, struct hotspot_note *ret);
	/* A reference to drop, or NULL. */
	struct hotspot_blob *(*find_blob)(struct hotspot_walk *walk, const struct hotspot_note *note);
	/* These may be NULL. The second is hotspot_count_pushed() of the code at the note's address. */
	bool (*is_native_code)(struct hotspot_walk *walk, uint64_t address);
	uint32_t (*count_pushed)(struct hotspot_walk *walk, const struct hotspot_note *note);

	/* Set when a word was needed from beyond the copy. */
	bool is_past_copy;
};

/* `at` is in the code cache. at_return: its pc is a return address; otherwise the cursor has its registers.
 * The frame is described even if its caller is not found. */
bool hotspot_step(struct hotspot_walk *walk, struct hotspot_position at, bool at_return,
		  struct hotspot_frame *ret_frame, struct hotspot_position *ret_caller);
