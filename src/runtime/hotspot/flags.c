#include "runtime/hotspot/flags.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"

#define MAX_FIELDS 4096
#define MAX_FLAGS 4096
#define MAX_NAME_BYTES 32

/* HotSpot's VMStructEntry. */
struct field {
	uint64_t type_name;
	uint64_t name;
	uint64_t type_text;
	uint64_t is_static;
	uint64_t offset;
	uint64_t address;
};

/* JVMFlag, in a product build. */
struct flag {
	uint64_t address;
	uint64_t name;
	uint64_t attributes;
};

struct statics {
	uint64_t version;
	uint64_t flags;
	uint64_t flag_count;
};

static bool is_text(struct target_reader *memory, uint64_t address, const char *expected)
{
	char text[MAX_NAME_BYTES];
	size_t size = strlen(expected) + 1;
	return size <= sizeof(text) && target_read(memory, address, text, size) && memcmp(text, expected, size) == 0;
}

static struct statics find_statics(struct target_reader *memory, uint64_t fields)
{
	struct statics statics = { 0 };
	struct field field;

	for (size_t i = 0; i < MAX_FIELDS; i++) {
		if (!target_read(memory, fields + i * sizeof(field), &field, sizeof(field)) || !field.type_name)
			break;
		if (!field.address)
			continue;
		if (is_text(memory, field.name, "_vm_major_version"))
			statics.version = field.address;
		else if (is_text(memory, field.name, "numFlags"))
			statics.flag_count = field.address;
		else if (is_text(memory, field.name, "flags") && is_text(memory, field.type_name, "JVMFlag"))
			statics.flags = field.address;
	}
	return statics;
}

static bool read_switch(struct target_reader *memory, const struct flag *flags, size_t count, const char *name,
			bool *ret)
{
	for (size_t i = 0; i < count; i++) {
		uint8_t value = 0;
		if (is_text(memory, flags[i].name, name) &&
		    target_read(memory, flags[i].address, &value, sizeof(value))) {
			*ret = value;
			return true;
		}
	}
	return false;
}

int jvm_flags_read(struct target_reader *memory, uint64_t structs, struct jvm_flags *ret)
{
	struct statics statics = find_statics(memory, target_read_word(memory, structs));
	struct jvm_flags found = { 0 };
	if (!target_read(memory, statics.version, &found.version, sizeof(found.version)) || found.version <= 0)
		return -ENODATA;
	if (found.version < JVM_FIRST_VERSION)
		return -ENOTSUP;

	size_t count = target_read_word(memory, statics.flag_count);
	if (!count || count > MAX_FLAGS)
		return -ENODATA;

	CLEANUP(free) struct flag *flags = calloc(count, sizeof(*flags));
	if (!flags)
		return -ENOMEM;
	if (!target_read(memory, target_read_word(memory, statics.flags), flags, count * sizeof(*flags)) ||
	    !read_switch(memory, flags, count, "DisableAttachMechanism", &found.attach_is_disabled) ||
	    !read_switch(memory, flags, count, "ReduceSignalUsage", &found.reduces_signal_use) ||
	    !read_switch(memory, flags, count, "PreserveFramePointer", &found.preserves_frame_pointer))
		return -ENODATA;

	*ret = found;
	return 0;
}
