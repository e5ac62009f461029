#include "helper/elf/go.h"

#include <errno.h>
#include <string.h>

#include "helper/elf/go_module.h"
#include "helper/elf/sections.h"

#define FIELD_BYTES sizeof(uint32_t)
#define ABSENT UINT32_MAX
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define MAX_INLINE_DEPTH 256
#define MAX_VALUE_STEPS (1 << 20)
#define TREES_CHECKED 16
#define MAX_FUNCTIONS_CHECKED 4096

enum {
	HEADER_QUANTUM_AT = 6,
	HEADER_FUNCTION_COUNT_AT = 8,
	HEADER_OFFSETS_AT = 32,
	INDEX_ENTRY_BYTES = 8,
};

/* Offsets in a function's record that every layout shares. */
enum {
	RECORD_NAME = 4,
	RECORD_FRAME_SIZES = 16,
	RECORD_FILES = 20,
	RECORD_LINES = 24,
	RECORD_PCDATA_COUNT = 28,
	RECORD_UNIT = 32,
};

/* A record ends in four bytes, the function's ID, flags, padding and count of funcdata, and two arrays follow it. */
enum {
	FLAGS_FROM_END = 3,
	FUNCDATA_COUNT_FROM_END = 1,
};

struct layout {
	uint32_t magic;
	uint8_t record_bytes;
	uint8_t call_bytes; /* an entry of an inline tree */
	uint8_t call_name_at;
	uint8_t call_site_at;
};

static const struct layout layouts[] = {
	{ .magic = GO_MAGIC_1_18, .record_bytes = 40, .call_bytes = 20, .call_name_at = 12, .call_site_at = 16 },
	{ .magic = GO_MAGIC_1_20, .record_bytes = 44, .call_bytes = 16, .call_name_at = 4, .call_site_at = 8 },
};

/* In the order of their offsets in the header. */
enum part {
	PART_NAMES,
	PART_UNITS,
	PART_FILES,
	PART_VALUES,
	PART_FUNCTIONS,
	PART_COUNT,
};

struct go_table {
	const struct layout *layout;
	struct reader parts[PART_COUNT];
	struct reader inline_trees;
	uint64_t function_count;
	uint64_t text_start;
	uint8_t quantum_bytes;
};

static uint64_t number_at(struct reader part, uint64_t offset, size_t size)
{
	reader_seek(&part, offset);
	return reader_unsigned(&part, size);
}

/* NULL unless a string starts just there. */
static const char *string_at(struct reader part, uint64_t offset)
{
	if (!reader_seek(&part, offset) || (offset && part.bytes[offset - 1]))
		return NULL;

	const char *text = reader_string(&part);
	return text && *text ? text : NULL;
}

static uint32_t field(const struct go_table *table, uint64_t record, uint64_t offset)
{
	return number_at(table->parts[PART_FUNCTIONS], record + offset, FIELD_BYTES);
}

static uint8_t byte_from_end(const struct go_table *table, uint64_t record, size_t distance)
{
	return number_at(table->parts[PART_FUNCTIONS], record + table->layout->record_bytes - distance, 1);
}

static uint64_t start_of(const struct go_table *table, uint64_t number)
{
	return table->text_start + field(table, number * INDEX_ENTRY_BYTES, 0);
}

static uint64_t record_of(const struct go_table *table, uint64_t number)
{
	return field(table, number * INDEX_ENTRY_BYTES, FIELD_BYTES);
}

static uint32_t inline_indexes_of(const struct go_table *table, uint64_t record)
{
	if (field(table, record, RECORD_PCDATA_COUNT) <= PCDATA_INLINE_INDEX)
		return 0;
	return field(table, record, table->layout->record_bytes + PCDATA_INLINE_INDEX * FIELD_BYTES);
}

static uint32_t inline_tree_of(const struct go_table *table, uint64_t record)
{
	uint64_t position = (uint64_t)field(table, record, RECORD_PCDATA_COUNT) + FUNCDATA_INLINE_TREE;

	if (byte_from_end(table, record, FUNCDATA_COUNT_FROM_END) <= FUNCDATA_INLINE_TREE)
		return ABSENT;
	return field(table, record, table->layout->record_bytes + position * FIELD_BYTES);
}

/* Values change along a function in steps: a zigzag change of value, then the length of code it holds for.
 * Returns -1 where there is none. */
static int32_t value_at(const struct go_table *table, uint32_t steps_offset, uint64_t code_offset)
{
	struct reader steps = table->parts[PART_VALUES];
	uint32_t value = UINT32_MAX;
	uint64_t end = 0;

	if (!steps_offset || !reader_seek(&steps, steps_offset))
		return -1;

	for (int i = 0; i < MAX_VALUE_STEPS; i++) {
		uint32_t change = reader_uleb128(&steps);
		if (!change && i)
			break;
		value += (change >> 1) ^ -(change & 1);
		end += reader_uleb128(&steps) * table->quantum_bytes;
		if (code_offset < end)
			return (int32_t)value;
	}
	return -1;
}

/* Right, if the first calls of most inline trees have a name and lie within their functions. */
static bool holds_inline_trees(const struct go_table *table, struct reader trees)
{
	int checked = 0;
	int sound = 0;

	for (uint64_t i = 0; i < MIN(table->function_count, MAX_FUNCTIONS_CHECKED) && checked < TREES_CHECKED; i++) {
		uint64_t tree = inline_tree_of(table, record_of(table, i));
		if (tree == ABSENT)
			continue;

		uint64_t name = number_at(trees, tree + table->layout->call_name_at, FIELD_BYTES);
		uint64_t site = number_at(trees, tree + table->layout->call_site_at, FIELD_BYTES);
		checked++;
		sound += name && string_at(table->parts[PART_NAMES], name) &&
			 site < start_of(table, i + 1) - start_of(table, i);
	}
	return sound > checked * 3 / 4;
}

static bool read_header(struct go_table *table, struct reader header)
{
	for (size_t i = 0; i < LENGTH(layouts); i++)
		if (layouts[i].magic == number_at(header, 0, FIELD_BYTES))
			table->layout = &layouts[i];
	table->quantum_bytes = number_at(header, HEADER_QUANTUM_AT, 1);
	table->function_count = number_at(header, HEADER_FUNCTION_COUNT_AT, sizeof(uint64_t));

	reader_seek(&header, HEADER_OFFSETS_AT);
	for (int part = 0; part < PART_COUNT; part++) {
		uint64_t offset = reader_unsigned(&header, sizeof(offset));
		if (header.failed || offset > header.size)
			return false;
		table->parts[part] = reader_of(header.bytes + offset, header.size - offset);
	}
	return table->layout && table->function_count < table->parts[PART_FUNCTIONS].size / INDEX_ENTRY_BYTES;
}

int go_table_open(Elf *elf, struct go_table **ret)
{
	struct go_module module;
	int err = go_module_find(elf, &module);
	if (err)
		return err;

	CLEANUP(go_table_free) struct go_table *table = calloc(1, sizeof(*table));
	if (!table)
		return -ENOMEM;

	/* The ends disagree if a linker has spread the code over several sections, and offsets would then mislead. */
	table->text_start = module.text_start;
	if (!read_header(table, module.table) || start_of(table, table->function_count) != module.text_end)
		return -EBADMSG;

	for (size_t i = 0; i < GO_MODULE_BASES && !table->inline_trees.size; i++) {
		struct reader trees = sections_read_at(elf, module.bases[i]);
		if (holds_inline_trees(table, trees))
			table->inline_trees = trees;
	}

	*ret = TAKE(table);
	return 0;
}

void go_table_free(struct go_table *table)
{
	free(table);
}

bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	uint64_t low = 0;
	uint64_t high = table->function_count;

	if (address < start_of(table, low) || address >= start_of(table, high))
		return false;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		if (start_of(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}

	uint64_t record = record_of(table, low);
	uint8_t flags = byte_from_end(table, record, FLAGS_FROM_END);
	struct go_function function = {
		.start = start_of(table, low),
		.name = string_at(table->parts[PART_NAMES], field(table, record, RECORD_NAME)),
		.top_frame = flags & FLAG_TOP_FRAME,
		.writes_sp = flags & FLAG_WRITES_SP,
		.record = record,
	};

	/* The index gives no sizes, and lists C code too. Frame sizes cover just the Go code. */
	uint32_t frame_bytes = 0;
	if (!function.name || !go_frame_size(table, &function, address, &frame_bytes))
		return false;

	*ret = function;
	return true;
}

bool go_find_by_name(const struct go_table *table, const char *name, uint64_t *ret_start, uint64_t *ret_end)
{
	for (uint64_t i = 0; i < table->function_count; i++) {
		const char *own = string_at(table->parts[PART_NAMES], field(table, record_of(table, i), RECORD_NAME));
		if (own && strcmp(own, name) == 0) {
			*ret_start = start_of(table, i);
			*ret_end = start_of(table, i + 1);
			return true;
		}
	}
	return false;
}

bool go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address,
		   uint32_t *ret_bytes)
{
	int32_t bytes = value_at(table, field(table, function->record, RECORD_FRAME_SIZES), address - function->start);
	if (bytes < 0)
		return false;

	*ret_bytes = bytes;
	return true;
}

static struct go_frame frame_at(const struct go_table *table, uint64_t record, uint64_t code_offset, const char *name)
{
	int32_t file = value_at(table, field(table, record, RECORD_FILES), code_offset);
	int32_t line = value_at(table, field(table, record, RECORD_LINES), code_offset);
	if (file < 0 || line < 0)
		return (struct go_frame){ .function = name };

	uint64_t position = (uint64_t)field(table, record, RECORD_UNIT) + file;
	uint64_t path = number_at(table->parts[PART_UNITS], position * FIELD_BYTES, FIELD_BYTES);
	return (struct go_frame){ .function = name, .file = string_at(table->parts[PART_FILES], path), .line = line };
}

/* When they do not all fit the innermost go, so that no frame gets a false caller. */
static size_t add_frame(struct go_frame *frames, size_t count, size_t max_frames, struct go_frame frame)
{
	if (count == max_frames)
		memmove(frames, frames + 1, --count * sizeof(*frames));
	frames[count] = frame;
	return count + 1;
}

size_t go_frames(const struct go_table *table, const struct go_function *function, uint64_t address,
		 struct go_frame *ret_frames, size_t max_frames)
{
	const struct layout *layout = table->layout;
	uint64_t record = function->record;
	uint64_t tree = inline_tree_of(table, record);
	uint64_t code_offset = address - function->start;
	size_t count = 0;

	for (int depth = 0; depth < MAX_INLINE_DEPTH; depth++) {
		int32_t index = value_at(table, inline_indexes_of(table, record), code_offset);
		if (index < 0)
			return add_frame(ret_frames, count, max_frames,
					 frame_at(table, record, code_offset, function->name));

		uint64_t call = tree + (uint64_t)index * layout->call_bytes;
		if (call + layout->call_bytes > table->inline_trees.size)
			break;

		uint64_t name_offset = number_at(table->inline_trees, call + layout->call_name_at, FIELD_BYTES);
		const char *name = string_at(table->parts[PART_NAMES], name_offset);
		if (!name)
			break;

		count = add_frame(ret_frames, count, max_frames, frame_at(table, record, code_offset, name));
		code_offset = number_at(table->inline_trees, call + layout->call_site_at, FIELD_BYTES);
	}

	ret_frames[0] = (struct go_frame){ .function = function->name };
	return 1;
}
