#include "runtime/hotspot/layout.h"

#include <string.h>

#include "base/table.h"

#define MAX_ENTRIES 4096
#define MAX_FLAGS 4096
#define MAX_NAMES 3
#define MAX_NAME_BYTES 80
#define MAX_OFFSET UINT16_MAX

/* HotSpot's VMStructEntry and VMTypeEntry. */
struct struct_entry {
	uint64_t type_name;
	uint64_t name;
	uint64_t type_text;
	int32_t is_static;
	uint64_t offset;
	uint64_t address;
};

struct type_entry {
	uint64_t name;
	uint64_t parent_name;
	int32_t traits[3];
	uint64_t bytes;
};

#define NEEDED_ROW(ID, ...) [JVM_##ID] = { true, { __VA_ARGS__ } },
#define OPTIONAL_ROW(ID, ...) [JVM_##ID] = { false, { __VA_ARGS__ } },

static const struct {
	bool is_needed;
	const char *names[MAX_NAMES];
} rows[JVM_FIELD_COUNT] = { HOTSPOT_FIELDS(NEEDED_ROW, OPTIONAL_ROW) };

/* An entry of either table, filed under the hash of its name. */
struct entry {
	uint64_t at;
	uint64_t type_text;
};

static int add_entry(struct table *entries, const char *name, struct entry entry)
{
	uint64_t key = hash_bytes(name, strlen(name));
	struct entry *slot = table_insert(entries, &key, NULL);

	if (slot)
		*slot = entry;
	return slot ? 0 : -ENOMEM;
}

static int read_structs(struct target_reader *memory, uint64_t address, struct table *entries)
{
	struct struct_entry entry;
	int err = 0;

	for (size_t i = 0; !err && i < MAX_ENTRIES; i++) {
		char type[MAX_NAME_BYTES], member[MAX_NAME_BYTES], name[sizeof(type) + sizeof(member) + 1];
		if (!target_read(memory, address + i * sizeof(entry), &entry, sizeof(entry)) ||
		    !target_read_text(memory, entry.type_name, type, sizeof(type)) ||
		    !target_read_text(memory, entry.name, member, sizeof(member)))
			break;
		if (!entry.is_static && entry.offset > MAX_OFFSET)
			continue;
		snprintf(name, sizeof(name), "%s::%s", type, member);
		err = add_entry(entries, name,
				(struct entry){ entry.is_static ? entry.address : entry.offset, entry.type_text });
	}
	return err;
}

static int read_types(struct target_reader *memory, uint64_t address, struct table *entries)
{
	struct type_entry entry;
	int err = 0;

	for (size_t i = 0; !err && i < MAX_ENTRIES; i++) {
		char name[MAX_NAME_BYTES];
		if (!target_read(memory, address + i * sizeof(entry), &entry, sizeof(entry)) ||
		    !target_read_text(memory, entry.name, name, sizeof(name)))
			break;
		if (entry.bytes <= MAX_OFFSET)
			err = add_entry(entries, name, (struct entry){ .at = entry.bytes });
	}
	return err;
}

static uint8_t bytes_of_type(struct target_reader *memory, uint64_t type_text)
{
	static const struct {
		const char *name;
		uint8_t bytes;
	} small[] = { { "bool", 1 }, { "u2", 2 },  { "uint16_t", 2 }, { "int16_t", 2 },      { "unsigned short", 2 },
		      { "u4", 4 },   { "int", 4 }, { "uint32_t", 4 }, { "unsigned int", 4 }, { "const uint", 4 } };
	char name[MAX_NAME_BYTES];

	target_read_text(memory, type_text, name, sizeof(name));
	for (size_t i = 0; i < LENGTH(small); i++)
		if (strcmp(name, small[i].name) == 0)
			return small[i].bytes;
	return sizeof(uint64_t);
}

static const struct entry *find_entry(const struct table *entries, enum hotspot_field field)
{
	const struct entry *entry = NULL;

	for (const char *const *name = rows[field].names; !entry && name < rows[field].names + MAX_NAMES && *name;
	     name++)
		entry = table_find(entries, &(uint64_t){ hash_bytes(*name, strlen(*name)) });
	return entry;
}

int hotspot_layout_read(struct target_reader *memory, struct hotspot_tables tables, struct problem *problem,
			struct hotspot_layout *ret)
{
	CLEANUP(table_release) struct table entries = TABLE_OF(uint64_t, struct entry);

	int err = read_structs(memory, target_read_word(memory, tables.structs), &entries)
			  ?: read_types(memory, target_read_word(memory, tables.types), &entries);
	if (err || !find_entry(&entries, JVM_THREAD_COUNT))
		return err ?: -EAGAIN;

	*ret = (struct hotspot_layout){ 0 };
	for (enum hotspot_field field = 0; field < JVM_FIELD_COUNT; field++) {
		const struct entry *entry = find_entry(&entries, field);
		if (entry) {
			ret->at[field] = entry->at;
			ret->bytes[field] = bytes_of_type(memory, entry->type_text);
		} else if (rows[field].is_needed) {
			err = problem_set(problem, -ENOTSUP, "this JVM does not describe %s", rows[field].names[0]);
		}
	}

	/* Java 8 gives the version of HotSpot, which is 25. */
	ret->version = (int)hotspot_get(memory, ret, 0, JVM_VERSION);
	if (ret->bytes[JVM_ONLY_HEAP] && ret->version)
		ret->version = HOTSPOT_FIRST_VERSION;
	return err;
}

uint64_t hotspot_get(struct target_reader *memory, const struct hotspot_layout *layout, uint64_t base,
		     enum hotspot_field field)
{
	return layout->bytes[field] ? target_read_number(memory, base + layout->at[field], layout->bytes[field]) : 0;
}

int hotspot_read_flag(struct target_reader *memory, const struct hotspot_layout *layout, const char *name)
{
	uint64_t flag = hotspot_get(memory, layout, 0, JVM_FLAGS);
	size_t count = MIN(hotspot_get(memory, layout, 0, JVM_FLAG_COUNT), MAX_FLAGS);

	for (; count--; flag += layout->at[JVM_FLAG_BYTES]) {
		char text[MAX_NAME_BYTES];
		if (!target_read_text(memory, hotspot_get(memory, layout, flag, JVM_FLAG_NAME), text, sizeof(text)))
			break;
		if (strcmp(text, name) == 0)
			return target_read_number(memory, hotspot_get(memory, layout, flag, JVM_FLAG_ADDRESS), 1) != 0;
	}
	return -ENOENT;
}
