/* What the files of the walk share: a look at one frame, and the places where its caller may be. */
#pragma once

#include "runtime/hotspot/ahead.h"

#define WORD ((int64_t)sizeof(uint64_t))
#define MAX_CHOICES 24
/* Room for 255 arguments, or for every vector register. */
#define MAX_STUB_FRAME_BYTES 8192

/* What the interpreter and the adapters keep in registers, by DWARF's numbers. */
struct convention {
	uint8_t method;
	uint8_t bytecode;
	/* The caller's stack pointer, on entry. On arm64 it moved in Java 19. */
	uint8_t sender_sp[2];
	/* The slot of the pointer into the bytecodes: in Java 8, and later. */
	int8_t bytecode_slot[2];
};

enum {
	RAX = 0,
	RBX = 3,
	RDI = 5,
	R13 = 13,
	ARM64_OPERANDS = 20,
	ARM64_SCRATCH = 9
};

/* A frame, and where its caller may be, the likeliest first. */
struct look {
	struct hotspot_walk *walk;
	struct hotspot_position at;
	struct hotspot_frame frame;
	/* There is one choice, and it needs no proof. */
	bool is_sure;
	/* The frame is at a call of a Java method, or could be. */
	bool may_call_java;
	bool may_return_to_native;
	enum hotspot_ahead ahead;
	size_t count;
	struct hotspot_position choices[MAX_CHOICES];
};

static inline bool has_link_register(const struct look *look)
{
	return look->walk->cursor->machine->has_link_register;
}

static inline const struct convention *convention_of(const struct look *look)
{
	static const struct convention x86_convention = { RBX, R13, { R13, R13 }, { -7, -8 } };
	static const struct convention arm64_convention = { 12, 22, { 19, 13 }, { -7, -9 } };

	return has_link_register(look) ? &arm64_convention : &x86_convention;
}

static inline uint64_t register_of(const struct look *look, unsigned number)
{
	cursor_give_up_reads(look->walk->cursor);
	return cursor_value(look->walk->cursor, number);
}

static inline uint64_t load(const struct look *look, uint64_t address)
{
	const struct cursor *cursor = look->walk->cursor;
	uint64_t word = 0;

	if (cursor_load(cursor, address, WORD, &word) == FAULT_PAST_COPY &&
	    address - look->at.sp < MAX_STUB_FRAME_BYTES)
		look->walk->is_past_copy = true;
	return word;
}

static inline uint64_t call_stub_return(const struct hotspot_process *process)
{
	return process->code_start + process->call_stub_return;
}

static inline void offer(struct look *look, uint64_t pc, uint64_t sp, uint64_t fp)
{
	const struct hotspot_process *process = &look->walk->vm->process;

	pc &= look->walk->cursor->machine->address_mask;
	/* These callers are found by their frame pointers alone, and their stack pointers may be anywhere. */
	if (hotspot_is_interpreter(process, pc) || pc == call_stub_return(process))
		sp = sp > look->at.sp && sp <= fp ? sp : fp;
	if (pc && sp >= look->at.sp && look->count < MAX_CHOICES)
		look->choices[look->count++] = (struct hotspot_position){ pc, sp, fp };
}

static inline void offer_frame_end(struct look *look, uint64_t end)
{
	offer(look, load(look, end - WORD), end, cursor_saved_frame_pointer(look->walk->cursor, end - 2 * WORD));
}

static inline void offer_ahead(struct look *look, const struct hotspot_blob *blob, uint64_t frame_bytes)
{
	struct hotspot_position caller;

	look->ahead = hotspot_look_ahead(look->walk->cursor, look->walk->code, blob, frame_bytes, &caller);
	if (look->ahead == HOTSPOT_AHEAD_FOUND)
		offer(look, caller.pc, caller.sp, caller.fp);
}

static inline bool has_near_link(const struct look *look)
{
	return look->at.fp - look->at.sp < MAX_STUB_FRAME_BYTES;
}

static inline void offer_link(struct look *look)
{
	if (has_near_link(look))
		offer_frame_end(look, look->at.fp + 2 * WORD);
}

/* Where a call leaves the return address. */
static inline uint64_t fresh_return(const struct look *look)
{
	return has_link_register(look) ? register_of(look, look->walk->cursor->machine->return_column)
				       : load(look, look->at.sp);
}

static inline void offer_no_frame(struct look *look)
{
	offer(look, fresh_return(look), look->at.sp + (has_link_register(look) ? 0 : WORD), look->at.fp);
}

/* Adapters and the interpreter's entries move the stack pointer, and on x86-64 hold the return address in rax. */
static inline void offer_moved_stack(struct look *look)
{
	const struct convention *convention = convention_of(look);

	for (size_t i = 0; i < LENGTH(convention->sender_sp); i++)
		offer(look, fresh_return(look), register_of(look, convention->sender_sp[i]), look->at.fp);
	if (!has_link_register(look)) {
		offer(look, register_of(look, RAX), register_of(look, R13), look->at.fp);
		offer(look, register_of(look, RAX), look->at.sp, look->at.fp);
	}
}

/* In interpreter.c. */
void hotspot_look_at_interpreter(struct look *look, bool at_return);

/* In walk.c. Whether this frame and a few above it are as the JVM leaves them at a call. */
bool hotspot_is_sound(struct hotspot_walk *walk, struct hotspot_position at, bool is_called_by_java);
