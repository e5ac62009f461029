#include "runtime/dotnet/step.h"

#include "base/reader.h"

#define WORD sizeof(uint64_t)
#define UNIT sizeof(uint16_t)
#define NIBBLE_BITS 4
#define NIBBLE_MASK 0xf
#define FRAME_OFFSET_BYTES 16
#define RBP 5

enum operation {
	PUSH,
	ALLOCATE_LARGE,
	ALLOCATE_SMALL,
	SET_FRAME,
	SAVE,
	SAVE_FAR,
	SAVE_VECTOR = 8,
	SAVE_VECTOR_FAR,
	SET_FRAME_FAR = 11,
};

#define REX_B 0x41
#define REX_W 0x48
#define REX_MASK 0xf8
#define POP 0x58
#define POP_MASK 0xf8
#define RETURN 0xc3
#define JUMP 0xe9
#define GROUP 0xff
#define GROUP_MASK 0x38
#define GROUP_JUMP 0x20
#define JUMP_THROUGH_POINTER 0x25

struct frame_state {
	const struct cursor *cursor;
	uint64_t sp;
	uint64_t fp;
	enum fault fault;
};

static uint64_t pop(struct frame_state *state)
{
	uint64_t word = 0;

	state->fault = state->fault ?: cursor_load(state->cursor, state->sp, WORD, &word);
	state->sp += WORD;
	return word;
}

/* An epilogue frees the frame in one instruction, pops registers, and returns or jumps to another function. Until the
 * first pop, the frame is as the prologue left it. */
static bool finish_epilogue(struct frame_state *state, const struct dotnet_function *function, struct code code)
{
	struct reader next = reader_of(code.bytes, code.after);
	struct frame_state after = *state;

	for (;;) {
		uint8_t byte = reader_unsigned(&next, 1), rex = (byte & REX_MASK) == REX_W || byte == REX_B ? byte : 0;
		byte = rex ? reader_unsigned(&next, 1) : byte;
		if ((byte & POP_MASK) == POP) {
			uint64_t word = pop(&after);
			after.fp = byte == POP + RBP && !rex ? word : after.fp;
			continue;
		}

		/* A jump within the function has no prefix, and is not through a pointer that lies near the code. */
		uint8_t form = byte == GROUP ? reader_unsigned(&next, 1) : 0;
		uint64_t target = byte == JUMP ? reader_signed(&next, sizeof(int32_t)) : 0;
		target += code.address + next.position;
		bool leaves = byte == RETURN || form == JUMP_THROUGH_POINTER ||
			      ((form & GROUP_MASK) == GROUP_JUMP && rex >= REX_W) ||
			      (byte == JUMP && (target <= function->start || target >= function->end));
		*state = leaves ? after : *state;
		return leaves;
	}
}

/* The steps are listed last first, each with the offset at which it has been taken. */
static bool undo_prologue(struct frame_state *state, const struct dotnet_function *function, uint64_t offset)
{
	struct reader steps = reader_of(function->unwind, sizeof(function->unwind));

	reader_unsigned(&steps, UNIT); /* the version, and the prologue's size */
	size_t count = reader_unsigned(&steps, 1);
	uint64_t frame_offset = reader_unsigned(&steps, 1) >> NIBBLE_BITS;
	for (size_t end = steps.position + count * UNIT; steps.position < end && !steps.failed;) {
		bool is_taken = reader_unsigned(&steps, 1) <= offset;
		uint8_t byte = reader_unsigned(&steps, 1), detail = byte >> NIBBLE_BITS;
		struct frame_state undone = *state;

		switch (byte & NIBBLE_MASK) {
		case PUSH: {
			uint64_t word = pop(&undone);
			undone.fp = detail == RBP ? word : undone.fp;
			break;
		}
		case ALLOCATE_LARGE:
			undone.sp += detail ? reader_unsigned(&steps, 2 * UNIT) : reader_unsigned(&steps, UNIT) * WORD;
			break;
		case ALLOCATE_SMALL:
			undone.sp += (detail + 1) * WORD;
			break;
		case SET_FRAME:
			undone.sp = undone.fp - frame_offset * FRAME_OFFSET_BYTES;
			break;
		case SET_FRAME_FAR:
			undone.sp = undone.fp - reader_unsigned(&steps, 2 * UNIT) * FRAME_OFFSET_BYTES;
			break;
		case SAVE:
		case SAVE_FAR: {
			uint64_t slot = (byte & NIBBLE_MASK) == SAVE ? reader_unsigned(&steps, UNIT) * WORD
								     : reader_unsigned(&steps, 2 * UNIT);
			undone.fp = detail == RBP ? cursor_word(state->cursor, undone.sp + slot) : undone.fp;
			break;
		}
		case SAVE_VECTOR:
		case SAVE_VECTOR_FAR:
			reader_unsigned(&steps, (byte & NIBBLE_MASK) == SAVE_VECTOR ? UNIT : 2 * UNIT);
			break;
		default:
			return false;
		}
		*state = is_taken ? undone : *state;
	}
	return !steps.failed;
}

enum unwind_step dotnet_step(const struct cursor *cursor, const struct dotnet_function *function, struct code code,
			     struct unwind_caller *ret)
{
	struct frame_state state = { cursor, cursor_value(cursor, cursor->machine->sp),
				     cursor_value(cursor, cursor->machine->fp), FAULT_NONE };

	bool is_undone = finish_epilogue(&state, function, code) ||
			 undo_prologue(&state, function, code.address - function->start);
	uint64_t pc = pop(&state);
	if (!is_undone || state.fault) {
		ret->end = !is_undone                       ? UNWIND_END_BAD_RULE
			   : state.fault == FAULT_PAST_COPY ? UNWIND_END_PAST_COPY
							    : UNWIND_END_BAD_STACK;
		return UNWIND_STEP_ENDS;
	}
	*ret = (struct unwind_caller){ .pc = pc, .sp = state.sp, .fp = state.fp };
	return UNWIND_STEP_TAKEN;
}
