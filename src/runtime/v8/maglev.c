#include "runtime/v8/maglev.h"

#include "base/cleanup.h"

/* A word at the head of the safepoints gives the sizes of an entry's fields. */
#define HAS_EXITS 1
#define SIZE_MASK 7
#define REGISTERS_SIZE_SHIFT 1
#define OFFSET_SIZE_SHIFT 4
#define EXIT_SIZE_SHIFT 7

#define MAX_OPERANDS 6

enum opcode {
	LAST_INTERPRETED_FRAME = 1,
	LAST_SCRIPT_FRAME = 3,
	BEGIN = 14,
	BEGIN_WITH_FEEDBACK = 15,
	/* So many instructions are as in an earlier translation. Higher opcodes have the count built in. */
	REPEAT = 44,
	FIRST_SHORT_REPEAT,
};

static const uint8_t operand_counts[FIRST_SHORT_REPEAT] = { 6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
							    3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
							    1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1 };

struct operation {
	unsigned opcode;
	uint64_t operands[MAX_OPERANDS];
};

int64_t v8_maglev_find_exit(struct reader safepoints, uint64_t offset)
{
	reader_bytes(&safepoints, sizeof(uint32_t));
	uint32_t count = reader_unsigned(&safepoints, sizeof(count));
	uint32_t sizes = reader_unsigned(&safepoints, sizeof(sizes));
	size_t offset_bytes = sizes >> OFFSET_SIZE_SHIFT & SIZE_MASK, exit_bytes = sizes >> EXIT_SIZE_SHIFT & SIZE_MASK;
	reader_bytes(&safepoints, sizeof(uint32_t));

	for (; count && sizes & HAS_EXITS && offset_bytes && exit_bytes && !safepoints.failed; count--) {
		uint64_t call = reader_unsigned(&safepoints, offset_bytes);
		/* These two are one too large. Once the code is thrown away, the call returns to its exit. */
		uint64_t exit = reader_unsigned(&safepoints, exit_bytes);
		uint64_t exit_offset = reader_unsigned(&safepoints, offset_bytes);
		if (reader_bytes(&safepoints, 1 + (sizes >> REGISTERS_SIZE_SHIFT & SIZE_MASK)) &&
		    (call == offset || exit_offset == offset + 1))
			return (int64_t)exit - 1;
	}
	return -1;
}

static struct operation take_operation(struct reader *bytes)
{
	struct operation operation = { .opcode = reader_unsigned(bytes, 1) };

	if (operation.opcode >= FIRST_SHORT_REPEAT)
		return (struct operation){ REPEAT, { operation.opcode - FIRST_SHORT_REPEAT } };
	for (size_t i = 0; i < operand_counts[operation.opcode]; i++)
		operation.operands[i] = reader_uleb128(bytes);
	return operation;
}

/* A signed operand has its sign in its lowest bit, and these are never negative. */
static uint32_t signed_operand(const struct operation *operation, size_t index)
{
	return operation->operands[index] >> 1;
}

size_t v8_maglev_read_frames(struct reader translations, uint64_t position,
			     struct v8_maglev_frame ret[V8_MAGLEV_MAX_FRAMES])
{
	struct reader earlier = translations;
	size_t count = 0;

	reader_seek(&translations, position);
	struct operation begin = take_operation(&translations);
	if (begin.opcode != BEGIN && begin.opcode != BEGIN_WITH_FEEDBACK)
		return 0;
	reader_seek(&earlier, position - begin.operands[0]);
	take_operation(&earlier);

	for (uint64_t left = signed_operand(&begin, 2), repeats = 0; left;) {
		struct operation operation = take_operation(&earlier);
		if (!repeats) {
			struct operation own = take_operation(&translations);
			repeats = own.opcode == REPEAT ? own.operands[0] : 0;
			operation = repeats ? operation : own;
		}
		if (translations.failed || (repeats && earlier.failed) || count == V8_MAGLEV_MAX_FRAMES)
			return 0;

		repeats -= repeats > 0;
		left -= operation.opcode <= LAST_SCRIPT_FRAME;
		if (operation.opcode <= LAST_INTERPRETED_FRAME)
			ret[count++] = (struct v8_maglev_frame){ signed_operand(&operation, 1),
								 signed_operand(&operation, 2) };
	}
	return count;
}
