#include "runtime/jvm_flags.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "runtime/remote.h"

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

static bool is_text(pid_t pid, uint64_t address, const char *expected)
{
	char text[MAX_NAME_BYTES];
	size_t size = strlen(expected) + 1;
	return size <= sizeof(text) && remote_read(pid, address, text, size) && memcmp(text, expected, size) == 0;
}

static struct statics find_statics(pid_t pid, uint64_t fields)
{
	struct statics statics = { 0 };
	struct field field;

	for (size_t i = 0; i < MAX_FIELDS; i++) {
		if (!remote_read(pid, fields + i * sizeof(field), &field, sizeof(field)) || !field.type_name)
			break;
		if (!field.address)
			continue;
		if (is_text(pid, field.name, "_vm_major_version"))
			statics.version = field.address;
		else if (is_text(pid, field.name, "numFlags"))
			statics.flag_count = field.address;
		else if (is_text(pid, field.name, "flags") && is_text(pid, field.type_name, "JVMFlag"))
			statics.flags = field.address;
	}
	return statics;
}

static bool read_switch(pid_t pid, const struct flag *flags, size_t count, const char *name, bool *ret)
{
	for (size_t i = 0; i < count; i++) {
		uint8_t value = 0;
		if (is_text(pid, flags[i].name, name) && remote_read(pid, flags[i].address, &value, sizeof(value))) {
			*ret = value;
			return true;
		}
	}
	return false;
}

int jvm_flags_read(pid_t pid, uint64_t structs, struct jvm_flags *ret)
{
	struct statics statics = find_statics(pid, remote_word(pid, structs));
	struct jvm_flags found = { 0 };
	if (!remote_read(pid, statics.version, &found.version, sizeof(found.version)) || found.version <= 0)
		return -ENODATA;
	if (found.version < JVM_FIRST_VERSION)
		return -ENOTSUP;

	size_t count = remote_word(pid, statics.flag_count);
	if (!count || count > MAX_FLAGS)
		return -ENODATA;

	CLEANUP(free) struct flag *flags = calloc(count, sizeof(*flags));
	if (!flags)
		return -ENOMEM;
	if (!remote_read(pid, remote_word(pid, statics.flags), flags, count * sizeof(*flags)) ||
	    !read_switch(pid, flags, count, "DisableAttachMechanism", &found.attach_is_disabled) ||
	    !read_switch(pid, flags, count, "ReduceSignalUsage", &found.reduces_signal_use))
		return -ENODATA;

	*ret = found;
	return 0;
}
