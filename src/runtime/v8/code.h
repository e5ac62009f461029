/* From an address in compiled code to the functions that were inlined there. The code is read after the sample, and
 * may have been moved or freed since, so every step is checked. */
#pragma once

#include "runtime/v8/reader.h"

struct v8_code_layout {
	uint16_t code_type;
	/* From V8 11 on, instructions are an object of their own, which points to the Code. Before, it is 0. */
	uint16_t stream_type;
	/* Offsets in a Code. The table of positions follows the data for deoptimization. */
	uint8_t deoptimization;
	uint8_t size;
	uint8_t flags;
	/* Of the instructions without a stream; of their address with one. */
	uint8_t start;
	/* In the data for deoptimization. */
	uint8_t literals_index;
	uint8_t inlining_index;
	/* How many bits of an entry in the table of positions come before its offset. */
	uint8_t position_flag_bits;
	/* See runtime/v8/maglev.h. */
	bool has_translations;
};

enum v8_code_kind {
	/* It is not what the hash was taken of, or it could not be read. */
	V8_CODE_GONE,
	V8_CODE_OPTIMIZED,
	V8_CODE_REGEXP,
	V8_CODE_OTHER,
};

struct v8_address {
	uint64_t pc;
	uint32_t hash;
	bool is_return;
};

#define V8_NO_POSITION (-1)

/* For optimized code, it adds frames to the reader's record: the innermost first, and last the function that was
 * compiled. Each has its position in its script. */
enum v8_code_kind v8_code_read(struct v8_reader *reader, const struct v8_code_layout *layout,
			       struct v8_address address);

/* The position that a table gives for an offset in the code, in V8's packed form; 0 if it has none. */
uint64_t v8_code_find_position(struct reader table, unsigned flag_bits, uint64_t offset);
