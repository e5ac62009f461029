#include "runtime/python/lines.h"

#define CODE_UNIT_BYTES 2
#define RANGE_WITHOUT_LINE (-128)

#define LOCATION_START 0x80
#define LOCATION_KIND_SHIFT 3
#define LOCATION_KIND_MASK 15
#define LOCATION_LENGTH_MASK 7

#define VARINT_BITS 6
#define VARINT_MORE (1 << VARINT_BITS)
#define VARINT_MAX_BITS 32

enum location_kind {
	LOCATION_SAME_LINE = 10,
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NONE = 15,
};

/* Pairs of steps in address and line, each to where a new line starts. */
static int64_t find_in_steps(struct reader *table, int64_t line, int64_t offset)
{
	int64_t address = 0;
	while (reader_left(table)) {
		address += (int64_t)reader_unsigned(table, 1);
		if (address > offset)
			break;
		line += reader_signed(table, 1);
	}
	return line;
}

/* Pairs of a range's length and the step to its line. */
static int64_t find_in_ranges(struct reader *table, int64_t line, int64_t offset)
{
	int64_t end = 0;
	while (reader_left(table)) {
		end += (int64_t)reader_unsigned(table, 1);
		int64_t step = reader_signed(table, 1);
		if (step != RANGE_WITHOUT_LINE)
			line += step;
		if (end > offset)
			return step == RANGE_WITHOUT_LINE ? 0 : line;
	}
	return 0;
}

static int64_t read_signed_varint(struct reader *table)
{
	uint64_t value = 0;
	uint64_t byte = VARINT_MORE;
	for (unsigned shift = 0; (byte & VARINT_MORE) && shift < VARINT_MAX_BITS; shift += VARINT_BITS) {
		byte = reader_unsigned(table, 1);
		value |= (byte & (VARINT_MORE - 1)) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Entries of varying length, in which only the first byte has its top bit set. The rest is mostly columns. */
static int64_t find_in_locations(struct reader *table, int64_t line, int64_t offset)
{
	int64_t end = 0;
	while (reader_left(table)) {
		uint64_t head = reader_unsigned(table, 1);
		if (!(head & LOCATION_START))
			continue;

		int kind = (int)(head >> LOCATION_KIND_SHIFT & LOCATION_KIND_MASK);
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += read_signed_varint(table);
		else if (kind > LOCATION_SAME_LINE && kind < LOCATION_NO_COLUMNS)
			line += kind - LOCATION_SAME_LINE;

		end += (int64_t)((head & LOCATION_LENGTH_MASK) + 1) * CODE_UNIT_BYTES;
		if (end > offset)
			return kind == LOCATION_NONE ? 0 : line;
	}
	return 0;
}

uint32_t python_lines_find(enum python_line_format format, struct reader table, uint32_t first_line,
			   int32_t instruction)
{
	/* A frame that has not started stands just before its first instruction. */
	if (instruction < 0)
		return instruction >= -CODE_UNIT_BYTES ? first_line : 0;

	int64_t line = 0;
	if (format == PYTHON_LINES_STEPS)
		line = find_in_steps(&table, first_line, instruction);
	else if (format == PYTHON_LINES_RANGES)
		line = find_in_ranges(&table, first_line, (int64_t)instruction * CODE_UNIT_BYTES);
	else
		line = find_in_locations(&table, first_line, instruction);
	return table.failed || line < 0 || line > INT32_MAX ? 0 : (uint32_t)line;
}
