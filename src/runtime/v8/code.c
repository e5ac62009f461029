#include "runtime/v8/code.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "runtime/v8/maglev.h"

/* Code lies in aligned blocks of this size, and only the very largest functions reach beyond one. */
#define HEAP_PAGE_BYTES (256 * KIB)
#define SEARCH_BYTES (4 * KIB)
#define CODE_ALIGNMENT 16
#define STREAM_CODE 8
#define MAX_HEADER_BYTES 128
#define KIND_MASK 15
#define KIND_REGEXP 3

#define ARRAY_LENGTH 8
#define ARRAY_ITEMS 16
#define WEAK_BIT 2
#define MAX_TABLE_BYTES MIB
#define MAX_INLINED 48

/* In the data for deoptimization. The function and the start of the exits are on each side of the inlining table. */
#define INLINED_COUNT_INDEX 1
#define MAX_DEOPTIMIZATION_WORDS 16
#define WRAPPED_FUNCTION 8

/* The same in V8 13.6. Each exit has three words. */
#define TRANSLATIONS_INDEX 0
#define BYTECODES_INDEX 2
#define FIRST_EXIT_INDEX 12
#define EXIT_WORDS 3
#define EXIT_TRANSLATION 1
#define METADATA_SIZE_AFTER_SIZE 4
#define KIND_MAGLEV 11
#define SHARED_BYTECODE 8

/* A packed position has a flag, then the offset in the script, then the inlining's number. Both are one too large. */
#define POSITION_OFFSET_SHIFT 1
#define POSITION_OFFSET_MASK 0x3fffffff
#define POSITION_INLINING_SHIFT 31

struct code {
	uint64_t start;
	uint64_t fields[MAX_HEADER_BYTES / V8_WORD / 2];
};

struct inlining {
	/* Of the call. */
	uint64_t position;
	/* An index in the literals, or -1 for the function that was compiled. */
	int32_t function;
	int32_t unused;
};

static uint64_t field_of(const struct code *code, size_t offset)
{
	return code->fields[offset / V8_WORD % LENGTH(code->fields)];
}

static uint32_t half_field_of(const struct code *code, size_t offset)
{
	return field_of(code, offset) >> (offset % V8_WORD ? V8_INTEGER_SHIFT : 0);
}

/* The nearest header before an address, or 0. */
static uint64_t find_header(struct v8_reader *reader, const struct v8_code_layout *layout, uint64_t address)
{
	uint64_t words[SEARCH_BYTES / V8_WORD];

	for (uint64_t end = address & -(uint64_t)CODE_ALIGNMENT; end % HEAP_PAGE_BYTES;) {
		uint64_t start = (end - 1) & -(uint64_t)SEARCH_BYTES;
		if (!v8_reader_read(reader, start, words, end - start))
			return 0;

		while (end > start) {
			end -= CODE_ALIGNMENT;
			uint64_t map = words[(end - start) / V8_WORD];
			if (v8_is_object(map) && map >> V8_INTEGER_SHIFT &&
			    v8_reader_type(reader, end + V8_TAG) == (layout->stream_type ?: layout->code_type))
				return end;
		}
	}
	return 0;
}

static bool find_code(struct v8_reader *reader, const struct v8_code_layout *layout, uint64_t address, struct code *ret)
{
	uint64_t header = find_header(reader, layout, address);
	uint64_t code = layout->stream_type ? v8_reader_field(reader, header + V8_TAG, STREAM_CODE) : header + V8_TAG;

	if (!header || v8_reader_type(reader, code) != layout->code_type ||
	    !v8_reader_read(reader, code - V8_TAG, ret->fields, sizeof(ret->fields)))
		return false;
	ret->start = layout->stream_type ? field_of(ret, layout->start) : header + layout->start;
	return ret->start - header <= MAX_HEADER_BYTES && address - ret->start < half_field_of(ret, layout->size);
}

static size_t array_length(struct v8_reader *reader, uint64_t array)
{
	return v8_is_object(array) ? v8_either_integer(v8_reader_field(reader, array, ARRAY_LENGTH)) : 0;
}

static bool read_element(struct v8_reader *reader, uint64_t array, size_t index, void *ret, size_t size)
{
	return v8_reader_read(reader, array - V8_TAG + ARRAY_ITEMS + index * size, ret, size);
}

uint64_t v8_code_find_position(struct reader table, unsigned flag_bits, uint64_t offset)
{
	/* Offsets count from -1, which stands for the function's entry. */
	uint64_t at = 0, position = 0;

	while (reader_left(&table)) {
		at += reader_uleb128(&table) >> flag_bits;
		uint64_t step = reader_uleb128(&table);
		if (table.failed)
			return 0;
		if (at > offset + 1)
			break;
		position += step >> 1 ^ -(step & 1);
	}
	return position;
}

/* The caller frees the bytes. It is empty if they cannot be read. */
static struct reader read_table(struct v8_reader *reader, uint64_t address, size_t size, void **ret_bytes)
{
	*ret_bytes = size && size <= MAX_TABLE_BYTES ? malloc(size) : NULL;
	return reader_of(*ret_bytes, *ret_bytes && v8_reader_read(reader, address, *ret_bytes, size) ? size : 0);
}

static struct reader read_byte_array(struct v8_reader *reader, uint64_t array, void **ret_bytes)
{
	return read_table(reader, array - V8_TAG + ARRAY_ITEMS, array_length(reader, array), ret_bytes);
}

static uint64_t read_position(struct v8_reader *reader, const struct v8_code_layout *layout, const struct code *code,
			      uint64_t offset)
{
	CLEANUP(free) void *bytes = NULL;
	struct reader table = read_byte_array(reader, field_of(code, layout->deoptimization + V8_WORD), &bytes);

	return v8_code_find_position(table, layout->position_flag_bits, offset);
}

/* 0 if it cannot be read. */
static uint64_t element_of(struct v8_reader *reader, uint64_t array, uint64_t index)
{
	return v8_reader_field(reader, array, ARRAY_ITEMS + index * V8_WORD) & ~(uint64_t)WEAK_BIT;
}

static int32_t script_offset(uint64_t position)
{
	return (int32_t)(position >> POSITION_OFFSET_SHIFT & POSITION_OFFSET_MASK) - 1;
}

static bool add_inlined(struct v8_reader *reader, const struct v8_code_layout *layout, const uint64_t *data,
			uint64_t owner, uint64_t position)
{
	uint64_t literals = data[layout->literals_index % MAX_DEOPTIMIZATION_WORDS];
	uint64_t inlinings = data[layout->inlining_index];

	for (size_t depth = 0; depth < MAX_INLINED; depth++) {
		size_t number = (uint16_t)(position >> POSITION_INLINING_SHIFT);
		if (!number)
			return v8_reader_add_frame(reader, script_offset(position), owner);

		struct inlining inlining;
		if (number * sizeof(inlining) > array_length(reader, inlinings) ||
		    !read_element(reader, inlinings, number - 1, &inlining, sizeof(inlining)) ||
		    !v8_reader_add_frame(reader, script_offset(position),
					 inlining.function < 0 ? owner
							       : element_of(reader, literals, inlining.function)))
			return false;
		position = inlining.position;
	}
	return false;
}

/* Freed code can stay readable, and point to where other functions now are. Those would not hold its positions. */
static bool has_fitting_positions(struct v8_record record)
{
	struct v8_function function;

	for (struct v8_note note; v8_record_next(&record, &note);) {
		int32_t position = (int32_t)note.frame.where;
		if (note.type != V8_ITEM_FRAME || !v8_record_function(&record, note.frame.function, &function) ||
		    position < function.item.start || position > function.item.end)
			return false;
	}
	return true;
}

/* With no positions, this is what shows that a function is the one that was inlined. */
static bool has_bytecode(struct v8_reader *reader, const struct v8_code_layout *layout, uint64_t shared,
			 uint64_t bytecode)
{
	uint64_t own = v8_reader_field(reader, shared, SHARED_BYTECODE);
	return bytecode && (own == bytecode || v8_reader_field(reader, own, layout->deoptimization) == bytecode);
}

static bool add_translated(struct v8_reader *reader, const struct v8_code_layout *layout, const struct code *code,
			   const uint64_t *data, uint64_t offset)
{
	CLEANUP(free) void *safepoints = NULL;
	CLEANUP(free) void *translations = NULL;
	struct v8_maglev_frame frames[V8_MAGLEV_MAX_FRAMES];

	int64_t exit = v8_maglev_find_exit(read_table(reader, code->start + half_field_of(code, layout->size),
						      half_field_of(code, layout->size + METADATA_SIZE_AFTER_SIZE),
						      &safepoints),
					   offset);
	if (exit < 0)
		return false;

	uint64_t position = element_of(reader, field_of(code, layout->deoptimization),
				       FIRST_EXIT_INDEX + exit * EXIT_WORDS + EXIT_TRANSLATION);
	size_t count = v8_maglev_read_frames(read_byte_array(reader, data[TRANSLATIONS_INDEX], &translations),
					     v8_integer(position), frames);
	for (size_t i = count; i--;) {
		uint64_t shared =
			element_of(reader, data[layout->literals_index % MAX_DEOPTIMIZATION_WORDS], frames[i].function);
		if (!has_bytecode(reader, layout, shared,
				  element_of(reader, data[BYTECODES_INDEX], frames[i].bytecode)) ||
		    !v8_reader_add_frame(reader, V8_NO_POSITION, shared))
			return false;
	}
	return count;
}

static unsigned kind_of(const struct v8_code_layout *layout, const struct code *code)
{
	return layout->flags ? half_field_of(code, layout->flags) & KIND_MASK : 0;
}

static enum v8_code_kind read_optimized(struct v8_reader *reader, const struct v8_code_layout *layout,
					const struct code *code, struct v8_address address)
{
	uint64_t array = field_of(code, layout->deoptimization), data[MAX_DEOPTIMIZATION_WORDS];
	size_t index = layout->inlining_index, words = index + 2;

	/* Baseline code has its bytecode here, which has an object where the count would be. */
	if (!index || words > LENGTH(data) || array_length(reader, array) < words ||
	    !read_element(reader, array, 0, data, words * V8_WORD) || (uint32_t)data[INLINED_COUNT_INDEX])
		return V8_CODE_OTHER;

	uint64_t owner = data[index - 1];
	if (v8_reader_type(reader, owner) != reader->walk.layout.shared_type)
		owner = v8_is_object(owner) ? v8_reader_field(reader, owner, WRAPPED_FUNCTION) : 0;

	/* When code is thrown away, its frames are made to return to the exits at its end, which have no positions. */
	uint64_t offset = address.pc - code->start;
	int32_t exits = v8_integer(data[index + 1]);
	uint64_t position = exits > 0 && offset >= (uint64_t)exits
				    ? 0
				    : read_position(reader, layout, code, offset - address.is_return);

	uint32_t tid = v8_reader_record(reader).tid;
	bool is_translated = layout->has_translations && kind_of(layout, code) == KIND_MAGLEV && !position;
	if (is_translated ? address.is_return && add_translated(reader, layout, code, data, offset)
			  : add_inlined(reader, layout, data, owner, position) &&
				    has_fitting_positions(v8_reader_record(reader)))
		return V8_CODE_OPTIMIZED;
	v8_reader_begin(reader, tid);
	return v8_reader_add_frame(reader, V8_NO_POSITION, owner) ? V8_CODE_OPTIMIZED : V8_CODE_OTHER;
}

enum v8_code_kind v8_code_read(struct v8_reader *reader, const struct v8_code_layout *layout, struct v8_address address)
{
	enum v8_code_kind kind = V8_CODE_OTHER;
	struct code code;

	if (v8_reader_hash_code(reader, address.pc) != address.hash)
		return V8_CODE_GONE;
	if (find_code(reader, layout, address.pc - address.is_return, &code))
		kind = !layout->stream_type && kind_of(layout, &code) == KIND_REGEXP
			       ? V8_CODE_REGEXP
			       : read_optimized(reader, layout, &code, address);
	target_forget(reader->memory);
	return v8_reader_hash_code(reader, address.pc) == address.hash ? kind : V8_CODE_GONE;
}
