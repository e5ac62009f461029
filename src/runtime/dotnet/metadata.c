#include "runtime/dotnet/metadata.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/reader.h"

#define PE_HEADER_POINTER 0x3c
#define PE_SIGNATURE 0x4550
#define PE_SECTION_COUNT 6
#define PE_OPTIONS_SIZE 20
#define PE_OPTIONS 24
#define PE_MAGIC_64 0x20b
#define PE_CLI_DIRECTORY_32 208
#define PE_CLI_DIRECTORY_64 224
#define MAX_SECTIONS 16
#define CLI_METADATA 8
#define METADATA_SIGNATURE 0x424a5342
#define METADATA_VERSION_LENGTH 12
#define HEAD_BYTES 512
#define TABLES_HEAP_SIZES 6
#define TABLES_PRESENT 8
#define TABLES_ROW_COUNTS 24
#define TABLE_LIMIT 64
#define MAX_NESTING 16
#define PART_BYTES 256

enum table {
	MODULE,
	TYPE_REF,
	TYPE_DEF,
	FIELD_POINTER,
	FIELD,
	METHOD_POINTER,
	METHOD,
	PARAMETER_POINTER,
	PARAMETER,
	INTERFACE,
	MEMBER_REF,
	CONSTANT,
	ATTRIBUTE,
	MARSHAL,
	SECURITY,
	CLASS_LAYOUT,
	FIELD_LAYOUT,
	SIGNATURE,
	EVENT_MAP,
	EVENT_POINTER,
	EVENT,
	PROPERTY_MAP,
	PROPERTY_POINTER,
	PROPERTY,
	SEMANTICS,
	METHOD_IMPL,
	MODULE_REF,
	TYPE_SPEC,
	IMPL_MAP,
	FIELD_RVA,
	EDIT_LOG,
	EDIT_MAP,
	ASSEMBLY,
	ASSEMBLY_CPU,
	ASSEMBLY_OS,
	ASSEMBLY_REF,
	ASSEMBLY_REF_CPU,
	ASSEMBLY_REF_OS,
	FILES,
	EXPORTED_TYPE,
	RESOURCE,
	NESTED_CLASS,
	GENERIC_PARAMETER,
	METHOD_SPEC,
	CONSTRAINT,
};

/* A column is a number, an index into a heap, or a row of one of some tables, which its lowest bits choose. */
struct column {
	uint8_t bytes;
	uint8_t heap; /* the bit that says that this heap is large */
	uint8_t tag_bits;
	uint64_t tables;
};

#define BIT(table) (UINT64_C(1) << (table))
/* clang-format off */
#define U16 { .bytes = 2 }
#define U32 { .bytes = 4 }
#define STRING { .heap = 1 }
#define GUID { .heap = 2 }
#define BLOB { .heap = 4 }
#define ROW(table) { .tables = BIT(table) }
#define EITHER(bits, set) { .tag_bits = (bits), .tables = (set) }
#define ANY_TYPE EITHER(2, BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(TYPE_SPEC))
#define ANY_METHOD EITHER(1, BIT(METHOD) | BIT(MEMBER_REF))
#define ANY_PLACE EITHER(2, BIT(FILES) | BIT(ASSEMBLY_REF) | BIT(EXPORTED_TYPE))
#define ATTRIBUTE_OWNER EITHER(5, BIT(METHOD) | BIT(FIELD) | BIT(TYPE_REF) | BIT(TYPE_DEF) | BIT(PARAMETER) | \
	BIT(INTERFACE) | BIT(MEMBER_REF) | BIT(MODULE) | BIT(SECURITY) | BIT(PROPERTY) | BIT(EVENT) | BIT(SIGNATURE) | \
	BIT(MODULE_REF) | BIT(TYPE_SPEC) | BIT(ASSEMBLY) | BIT(ASSEMBLY_REF) | BIT(FILES) | BIT(EXPORTED_TYPE) | \
	BIT(RESOURCE) | BIT(GENERIC_PARAMETER) | BIT(CONSTRAINT) | BIT(METHOD_SPEC))
#define MAX_COLUMNS 7

/* The tables lie one after another, so the size of each before the last that is read must be known. */
static const struct column schema[NESTED_CLASS + 1][MAX_COLUMNS] = {
	[MODULE] = { U16, STRING, GUID, GUID, GUID },
	[TYPE_REF] = { EITHER(2, BIT(MODULE) | BIT(MODULE_REF) | BIT(ASSEMBLY_REF) | BIT(TYPE_REF)), STRING, STRING },
	[TYPE_DEF] = { U32, STRING, STRING, ANY_TYPE, ROW(FIELD), ROW(METHOD) },
	[FIELD] = { U16, STRING, BLOB },
	[METHOD] = { U32, U16, U16, STRING, BLOB, ROW(PARAMETER) },
	[PARAMETER] = { U32, STRING },
	[INTERFACE] = { ROW(TYPE_DEF), ANY_TYPE },
	[MEMBER_REF] = { EITHER(3, BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(MODULE_REF) | BIT(METHOD) | BIT(TYPE_SPEC)), STRING,
			 BLOB },
	[CONSTANT] = { U16, EITHER(2, BIT(FIELD) | BIT(PARAMETER) | BIT(PROPERTY)), BLOB },
	[ATTRIBUTE] = { ATTRIBUTE_OWNER, EITHER(3, BIT(METHOD) | BIT(MEMBER_REF)), BLOB },
	[MARSHAL] = { EITHER(1, BIT(FIELD) | BIT(PARAMETER)), BLOB },
	[SECURITY] = { U16, EITHER(2, BIT(TYPE_DEF) | BIT(METHOD) | BIT(ASSEMBLY)), BLOB },
	[CLASS_LAYOUT] = { U16, U32, ROW(TYPE_DEF) },
	[FIELD_LAYOUT] = { U32, ROW(FIELD) },
	[SIGNATURE] = { BLOB },
	[EVENT_MAP] = { ROW(TYPE_DEF), ROW(EVENT) },
	[EVENT] = { U16, STRING, ANY_TYPE },
	[PROPERTY_MAP] = { ROW(TYPE_DEF), ROW(PROPERTY) },
	[PROPERTY] = { U16, STRING, BLOB },
	[SEMANTICS] = { U16, ROW(METHOD), EITHER(1, BIT(EVENT) | BIT(PROPERTY)) },
	[METHOD_IMPL] = { ROW(TYPE_DEF), ANY_METHOD, ANY_METHOD },
	[MODULE_REF] = { STRING },
	[TYPE_SPEC] = { BLOB },
	[IMPL_MAP] = { U16, EITHER(1, BIT(FIELD) | BIT(METHOD)), STRING, ROW(MODULE_REF) },
	[FIELD_RVA] = { U32, ROW(FIELD) },
	[ASSEMBLY] = { U32, U32, U32, U32, BLOB, STRING, STRING },
	[ASSEMBLY_REF] = { U32, U32, U32, BLOB, STRING, STRING, BLOB },
	[FILES] = { U32, STRING, BLOB },
	[EXPORTED_TYPE] = { U32, U32, STRING, STRING, ANY_PLACE },
	[RESOURCE] = { U32, U32, STRING, ANY_PLACE },
	[NESTED_CLASS] = { ROW(TYPE_DEF), ROW(TYPE_DEF) },
};
/* clang-format on */

enum {
	CLASS_NAME = 1,
	CLASS_NAMESPACE = 2,
	CLASS_METHODS = 5,
	METHOD_NAME = 3,
	NESTED_INNER = 0,
	NESTED_OUTER = 1
};

struct section {
	char name[8];
	uint32_t size;
	uint32_t address;
	uint32_t file_size;
	uint32_t file_offset;
	uint32_t others[4];
};

struct metadata {
	struct target_reader *memory;
	uint64_t strings;
	uint8_t large_heaps;
	uint32_t rows[TABLE_LIMIT];
	uint64_t tables[LENGTH(schema)];
};

static uint64_t locate(struct target_reader *memory, struct dotnet_image image, uint64_t header, uint32_t address)
{
	uint64_t at = header + PE_OPTIONS + target_read_number(memory, header + PE_OPTIONS_SIZE, sizeof(uint16_t));
	size_t count = MIN(target_read_number(memory, header + PE_SECTION_COUNT, sizeof(uint16_t)), MAX_SECTIONS);
	struct section section;

	for (; count-- && target_read(memory, at, &section, sizeof(section)); at += sizeof(section))
		if (address - section.address < section.size)
			return image.base +
			       (image.is_mapped ? address : address - section.address + section.file_offset);
	return 0;
}

static uint64_t find_root(struct target_reader *memory, struct dotnet_image image)
{
	uint64_t header = image.base + target_read_number(memory, image.base + PE_HEADER_POINTER, sizeof(uint32_t));
	if (target_read_number(memory, header, sizeof(uint32_t)) != PE_SIGNATURE)
		return 0;

	bool is_64_bit = target_read_number(memory, header + PE_OPTIONS, sizeof(uint16_t)) == PE_MAGIC_64;
	uint64_t directory = header + PE_OPTIONS + (is_64_bit ? PE_CLI_DIRECTORY_64 : PE_CLI_DIRECTORY_32);
	uint64_t cli = locate(memory, image, header, target_read_number(memory, directory, sizeof(uint32_t)));
	return locate(memory, image, header, target_read_number(memory, cli + CLI_METADATA, sizeof(uint32_t)));
}

/* 0 if there is none by that name. */
static uint64_t find_stream(struct target_reader *memory, uint64_t root, const char *wanted)
{
	uint8_t bytes[HEAD_BYTES];
	struct reader head = reader_of(bytes, target_read_some(memory, root, bytes, sizeof(bytes)));
	if (reader_unsigned(&head, sizeof(uint32_t)) != METADATA_SIGNATURE)
		return 0;

	reader_seek(&head, METADATA_VERSION_LENGTH);
	reader_bytes(&head, reader_unsigned(&head, sizeof(uint32_t)) + sizeof(uint16_t)); /* the version and flags */
	for (size_t count = reader_unsigned(&head, sizeof(uint16_t)); count-- && !head.failed;) {
		uint32_t offset = reader_unsigned(&head, sizeof(uint64_t)); /* its size follows */
		const char *name = reader_string(&head);
		if (name && strcmp(name, wanted) == 0)
			return root + offset;
		reader_seek(&head, roundup(head.position, sizeof(uint32_t)));
	}
	return 0;
}

/* Of the first `count` columns. */
static size_t bytes_of(const struct metadata *metadata, enum table table, size_t count)
{
	size_t bytes = 0;

	for (const struct column *column = schema[table]; column < schema[table] + count; column++) {
		bool is_large = metadata->large_heaps & column->heap;
		for (uint64_t rest = column->tables; rest; rest &= rest - 1)
			is_large |= metadata->rows[__builtin_ctzll(rest)] > (uint32_t)UINT16_MAX >> column->tag_bits;
		bytes += column->heap || column->tables ? sizeof(uint16_t) << is_large : column->bytes;
	}
	return bytes;
}

/* Tables without a schema are for editing, and no compiler leaves them in. */
static bool read_tables(struct metadata *metadata, uint64_t stream)
{
	uint8_t bytes[HEAD_BYTES];
	struct reader head = reader_of(bytes, target_read_some(metadata->memory, stream, bytes, sizeof(bytes)));

	reader_seek(&head, TABLES_HEAP_SIZES);
	metadata->large_heaps = reader_unsigned(&head, 1);
	reader_seek(&head, TABLES_PRESENT);
	uint64_t present = reader_unsigned(&head, sizeof(present));
	reader_seek(&head, TABLES_ROW_COUNTS);
	for (; present; present &= present - 1)
		metadata->rows[__builtin_ctzll(present)] = reader_unsigned(&head, sizeof(uint32_t));

	uint64_t at = stream + head.position;
	for (enum table table = 0; table < LENGTH(schema); table++) {
		size_t row_bytes = bytes_of(metadata, table, MAX_COLUMNS);
		if (metadata->rows[table] && !row_bytes)
			return false;
		metadata->tables[table] = at;
		at += metadata->rows[table] * row_bytes;
	}
	return !head.failed;
}

/* Rows count from 1. 0 if there is no such row. */
static uint32_t read_cell(const struct metadata *metadata, enum table table, uint32_t row, size_t column)
{
	size_t offset = bytes_of(metadata, table, column);
	if (!row || row > metadata->rows[table])
		return 0;

	return target_read_number(metadata->memory,
				  metadata->tables[table] + (row - 1) * bytes_of(metadata, table, MAX_COLUMNS) + offset,
				  bytes_of(metadata, table, column + 1) - offset);
}

/* 0 if the class is not nested. */
static uint32_t find_outer(const struct metadata *metadata, uint32_t class)
{
	uint64_t low = 1, high = (uint64_t)metadata->rows[NESTED_CLASS] + 1;

	while (low < high) {
		uint32_t middle = (low + high) / 2, inner = read_cell(metadata, NESTED_CLASS, middle, NESTED_INNER);
		if (inner == class)
			return read_cell(metadata, NESTED_CLASS, middle, NESTED_OUTER);
		if (inner < class)
			low = (uint64_t)middle + 1;
		else
			high = middle;
	}
	return 0;
}

static bool append(const struct metadata *metadata, uint32_t string, char name[DOTNET_NAME_BYTES])
{
	size_t used = strlen(name);
	char part[PART_BYTES];

	if (!target_read_text(metadata->memory, metadata->strings + string, part, sizeof(part)))
		return false;
	snprintf(name + used, DOTNET_NAME_BYTES - used, "%s%s", used && part[0] ? "." : "", part);
	return true;
}

bool dotnet_metadata_name(struct target_reader *memory, struct dotnet_image image, uint32_t class, uint32_t method,
			  char ret[DOTNET_NAME_BYTES])
{
	uint64_t root = find_root(memory, image), tables = find_stream(memory, root, "#~");
	struct metadata metadata = { .memory = memory, .strings = find_stream(memory, root, "#Strings") };
	if (!tables || !metadata.strings || !read_tables(&metadata, tables))
		return false;

	/* A class has the methods from its own first up to the next class's. */
	uint32_t first = read_cell(&metadata, TYPE_DEF, class, CLASS_METHODS);
	uint32_t end = read_cell(&metadata, TYPE_DEF, class + 1, CLASS_METHODS) ?: metadata.rows[METHOD] + 1;
	if (!first || method < first || method >= end)
		return false;

	uint32_t classes[MAX_NESTING] = { class };
	size_t depth = 1;
	while (depth < MAX_NESTING && (classes[depth] = find_outer(&metadata, classes[depth - 1])))
		depth++;

	ret[0] = '\0';
	bool is_read = append(&metadata, read_cell(&metadata, TYPE_DEF, classes[depth - 1], CLASS_NAMESPACE), ret);
	while (is_read && depth--)
		is_read = append(&metadata, read_cell(&metadata, TYPE_DEF, classes[depth], CLASS_NAME), ret);

	uint32_t name = read_cell(&metadata, METHOD, method, METHOD_NAME);
	return is_read && name && append(&metadata, name, ret);
}
