#include "runtime/go/layout.h"

#include <stdio.h>
#include <string.h>

#define WORD sizeof(uint64_t)

/* In the description of a type. */
#define TYPE_KIND 23
#define KIND_MASK 31
#define KIND_POINTER 22
#define KIND_STRUCT 25
#define POINTER_TARGET 48
#define STRUCT_FIELDS 56
#define MAX_FIELDS 128
#define MAX_NAME_BYTES 16

#define MAIN_ID 1
#define FIRST_REASON "GC assist marking"

struct field {
	uint64_t name;
	uint64_t type;
	uint64_t offset;
};

struct string {
	uint64_t bytes;
	uint64_t size;
};

/* A field of a goroutine, and perhaps a field of that. */
static const char *const paths[GO_FIELD_COUNT][2] = {
	[GO_STACK_TOP] = { "stack", "hi" }, [GO_THREAD] = { "m" },         [GO_SP] = { "sched", "sp" },
	[GO_PC] = { "sched", "pc" },        [GO_LINK] = { "sched", "lr" }, [GO_FP] = { "sched", "bp" },
	[GO_STATUS] = { "atomicstatus" },   [GO_ID] = { "goid" },          [GO_REASON] = { "waitreason" },
	[GO_TURNS] = { "trackingSeq" },
};

bool go_read_string(struct target_reader *memory, uint64_t address, char *ret, size_t size)
{
	struct string string;

	if (!target_read(memory, address, &string, sizeof(string)) || string.size >= size ||
	    (string.size && !target_read(memory, string.bytes, ret, string.size)))
		return false;
	ret[string.size] = '\0';
	return true;
}

static bool is_of_kind(struct target_reader *memory, uint64_t type, unsigned wanted)
{
	uint8_t kind;
	return target_read(memory, type + TYPE_KIND, &kind, sizeof(kind)) && (kind & KIND_MASK) == wanted;
}

/* A name has a byte of flags, and its length, before it. */
static bool has_name(struct target_reader *memory, const struct field *field, const char *wanted)
{
	char name[2 + MAX_NAME_BYTES];
	size_t length = strlen(wanted);

	return target_read(memory, field->name, name, 2 + length) && (size_t)name[1] == length &&
	       memcmp(name + 2, wanted, length) == 0;
}

static bool find_field(struct target_reader *memory, uint64_t type, const char *name, struct field *ret)
{
	struct go_slice fields;

	if (!is_of_kind(memory, type, KIND_STRUCT) ||
	    !target_read(memory, type + STRUCT_FIELDS, &fields, sizeof(fields)) || fields.count > MAX_FIELDS)
		return false;
	for (uint64_t i = 0; i < fields.count; i++)
		if (target_read(memory, fields.items + i * sizeof(*ret), ret, sizeof(*ret)) &&
		    has_name(memory, ret, name))
			return true;
	return false;
}

static bool read_offsets(struct target_reader *memory, uint64_t pointer_type, struct go_layout *layout)
{
	if (!is_of_kind(memory, pointer_type, KIND_POINTER))
		return false;

	uint64_t type = target_read_word(memory, pointer_type + POINTER_TARGET), scale = 1;
	for (enum go_field id = 0; id < GO_FIELD_COUNT; id++) {
		struct field outer, inner = { 0 };
		if (!find_field(memory, type, paths[id][0], &outer) ||
		    (paths[id][1] && !find_field(memory, outer.type, paths[id][1], &inner)))
			return false;

		/* Go 1.18 keeps a flag below each offset. This field is known to be the second word. */
		if (id == GO_STACK_TOP && inner.offset == 2 * WORD)
			scale = 2;
		uint64_t offset = outer.offset / scale + inner.offset / scale;
		if (offset > GO_GOROUTINE_BYTES - WORD)
			return false;
		layout->offsets[id] = offset;
	}
	return true;
}

static bool is_list(struct target_reader *memory, uint64_t address, const struct go_layout *layout)
{
	struct go_slice list;

	return target_read(memory, address, &list, sizeof(list)) && list.count && list.count <= list.capacity &&
	       list.capacity <= UINT32_MAX &&
	       target_read_word(memory, target_read_word(memory, list.items) + layout->offsets[GO_ID]) == MAIN_ID;
}

static bool read_reasons(struct target_reader *memory, uint64_t table, struct go_layout *layout)
{
	char text[GO_REASON_BYTES - 2];

	if (!go_read_string(memory, table + sizeof(struct string), text, sizeof(text)) ||
	    strcmp(text, FIRST_REASON) != 0)
		return false;
	/* What is read past its end is never used. */
	for (size_t i = 1; i < GO_MAX_REASONS; i++)
		if (go_read_string(memory, table + i * sizeof(struct string), text, sizeof(text)) && text[0])
			snprintf(layout->reasons[i], GO_REASON_BYTES, "[%s]", text);
	return true;
}

bool go_layout_read(struct target_reader *memory, const struct go_file *file, uint64_t bias, struct go_layout *ret)
{
	bool has_offsets = false, has_reasons = false;

	*ret = (struct go_layout){ 0 };
	for (size_t i = 0; i < file->of_list.count && !has_offsets; i++)
		has_offsets = read_offsets(memory, file->of_list.addresses[i] + bias, ret);
	for (size_t i = 0; i < file->of_list.count && has_offsets && !ret->list; i++)
		if (is_list(memory, file->of_list.addresses[i] + bias, ret))
			ret->list = file->of_list.addresses[i] + bias;
	for (size_t i = 0; i < file->of_reasons.count && ret->list && !has_reasons; i++)
		has_reasons = read_reasons(memory, file->of_reasons.addresses[i] + bias, ret);
	return has_reasons;
}
