#include "runtime/hotspot/objects.h"

#include <string.h>

#include "runtime/hotspot/methods.h"

/* The versions from which a thread, and a monitor, hold their objects through handles. */
#define HANDLES_VERSION 16
/* Before this, the items of an array begin at a whole word. */
#define TIGHT_ARRAYS_VERSION 23
#define COMPACT_CLASS_BITS 22
#define NARROW_BITS 32
#define MAX_SHIFT 16

#define MAX_FIELDS_BYTES 2048
#define MAX_FIELD_NAME_BYTES 32
#define MAX_NAME_UNITS 128

/* Before 21, a field is six numbers of 16 bits, and the last two are its offset above a tag. */
struct old_field {
	uint16_t access;
	uint16_t name_index;
	uint16_t others[2];
	uint32_t tagged_offset;
};
#define OLD_FIELD_TAG_BITS 2
/* From 21, each of these flags adds one number to a field: initialized, generic and contended. */
#define FIELD_EXTRA_FLAGS 0x15

struct field {
	uint32_t name_index;
	uint32_t offset;
};

static struct field next_field(struct reader *fields, const struct hotspot_layout *layout)
{
	if (!layout->bytes[JVM_CLASS_FIELD_STREAM]) {
		struct old_field old = { 0 };
		const void *bytes = reader_bytes(fields, sizeof(old));
		if (bytes)
			memcpy(&old, bytes, sizeof(old));
		return (struct field){ old.name_index, old.tagged_offset >> OLD_FIELD_TAG_BITS };
	}

	struct field field = { .name_index = hotspot_unpack(fields, layout->version) };
	hotspot_unpack(fields, layout->version); /* the signature */
	field.offset = hotspot_unpack(fields, layout->version);
	hotspot_unpack(fields, layout->version); /* the access flags */
	for (int extra = __builtin_popcount(hotspot_unpack(fields, layout->version) & FIELD_EXTRA_FLAGS); extra;
	     extra--)
		hotspot_unpack(fields, layout->version);
	return field;
}

/* 0 if the class has no such field. */
static uint32_t find_field(struct target_reader *memory, const struct hotspot_vm *vm, enum hotspot_field which_class,
			   const char *name)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t class = hotspot_get(memory, layout, 0, which_class);
	uint64_t pool = hotspot_get(memory, layout, class, JVM_CLASS_POOL);
	uint64_t stream = hotspot_get(memory, layout, class, JVM_CLASS_FIELD_STREAM);
	uint64_t array = stream ?: hotspot_get(memory, layout, class, JVM_CLASS_FIELDS);
	uint8_t bytes[MAX_FIELDS_BYTES];

	/* An array begins with its length. */
	struct reader fields = hotspot_read_some(memory, array + sizeof(uint32_t), bytes, sizeof(bytes));
	size_t count = stream ? hotspot_unpack(&fields, layout->version)
			      : hotspot_get(memory, layout, class, JVM_CLASS_FIELD_COUNT);
	if (stream)
		hotspot_unpack(&fields, layout->version); /* how many more the JVM has added */

	while (count--) {
		struct field field = next_field(&fields, layout);
		char text[MAX_FIELD_NAME_BYTES];
		if (fields.failed)
			break;
		if (hotspot_read_symbol(memory, vm, hotspot_pool_symbol(memory, &vm->process, pool, field.name_index),
					text, sizeof(text)) &&
		    strcmp(text, name) == 0)
			return field.offset <= UINT16_MAX ? field.offset : 0;
	}
	return 0;
}

static void find_classes(struct target_reader *memory, struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct hotspot_objects *objects = &vm->process.objects;
	bool is_compact = hotspot_read_flag(memory, layout, "UseCompactObjectHeaders") > 0;
	bool is_narrow = hotspot_read_flag(memory, layout, "UseCompressedClassPointers") > 0;

	objects->class_offset = is_compact ? 0 : sizeof(uint64_t);
	objects->class_first_bit = is_compact ? HOTSPOT_WORD_BITS - COMPACT_CLASS_BITS : 0;
	objects->class_bits = is_compact ? COMPACT_CLASS_BITS : is_narrow ? NARROW_BITS : HOTSPOT_WORD_BITS;
	if (is_narrow) {
		objects->class_base = hotspot_get(memory, layout, 0, JVM_CLASSES_BASE);
		objects->class_shift = MIN(hotspot_get(memory, layout, 0, JVM_CLASSES_SHIFT), MAX_SHIFT);
	}

	vm->array_length = objects->class_offset + (objects->class_first_bit + objects->class_bits) / CHAR_BIT;
	vm->array_items = vm->array_length + sizeof(uint32_t);
	if (layout->version < TIGHT_ARRAYS_VERSION)
		vm->array_items = roundup(vm->array_items, sizeof(uint64_t));
}

/* Java 21 to 23 have both kinds of ZGC, and a flag that chooses. */
static void find_colors(struct target_reader *memory, const struct hotspot_layout *layout,
			struct hotspot_objects *objects)
{
	bool is_generational = layout->bytes[JVM_Z_STALE_BITS] && hotspot_read_flag(memory, layout, "ZGenerational");
	uint64_t globals = hotspot_get(memory, layout, 0, is_generational ? JVM_Z_GLOBALS : JVM_OLD_Z_GLOBALS);

	objects->is_shifted = is_generational;
	objects->stale_bits =
		hotspot_get(memory, layout, globals, is_generational ? JVM_Z_STALE_BITS : JVM_OLD_Z_STALE_BITS);
}

void hotspot_objects_prepare(struct target_reader *memory, struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct hotspot_objects *objects = &vm->process.objects;
	bool is_narrow = hotspot_read_flag(memory, layout, "UseCompressedOops") > 0;

	objects->reference_bytes = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
	objects->base = hotspot_get(memory, layout, 0, JVM_OBJECTS_BASE);
	objects->shift = MIN(hotspot_get(memory, layout, 0, JVM_OBJECTS_SHIFT), MAX_SHIFT);
	objects->has_handles = layout->version >= HANDLES_VERSION;
	find_classes(memory, vm);
	if (!is_narrow && hotspot_read_flag(memory, layout, "UseZGC") > 0)
		find_colors(memory, layout, objects);

	vm->process.object_park_blocker = find_field(memory, vm, JVM_THREAD_CLASS, "parkBlocker");
	vm->thread_name = find_field(memory, vm, JVM_THREAD_CLASS, "name");
	vm->string_value = find_field(memory, vm, JVM_STRING_CLASS, "value");
	vm->string_coder = find_field(memory, vm, JVM_STRING_CLASS, "coder");
}

static uint64_t find_name(struct target_reader *memory, const struct hotspot_vm *vm, uint64_t thread, __u64 *colors)
{
	const struct hotspot_objects *objects = &vm->process.objects;
	uint64_t object = hotspot_held_object(memory, objects, thread, vm->process.thread_object, colors);

	return hotspot_object_field(memory, objects, object, vm->thread_name, colors);
}

enum hotspot_name_trust hotspot_read_thread_name(struct target_reader *memory, const struct hotspot_vm *vm,
						 uint64_t thread, char *ret, size_t size)
{
	const struct hotspot_objects *objects = &vm->process.objects;
	__u64 colors = 0;
	uint64_t string = find_name(memory, vm, thread, &colors);
	if (!string ||
	    hotspot_object_class(memory, objects, string) != hotspot_get(memory, &vm->layout, 0, JVM_STRING_CLASS))
		return HOTSPOT_NAME_UNREAD;

	/* Java 8 has an array of UTF-16. Later it is one of bytes, which hold either that or Latin-1. */
	uint64_t array = hotspot_object_field(memory, objects, string, vm->string_value, &colors);
	size_t unit_bytes = !vm->string_coder || target_read_number(memory, string + vm->string_coder, 1) ? 2 : 1;
	size_t length = target_read_number(memory, array + vm->array_length, sizeof(uint32_t));
	uint8_t bytes[MAX_NAME_UNITS * sizeof(uint16_t)];
	struct reader units = reader_of(bytes, MIN(vm->string_coder ? length : length * unit_bytes, sizeof(bytes)));
	if (!array || !units.size || !target_read(memory, array + vm->array_items, bytes, units.size))
		return HOTSPOT_NAME_UNREAD;

	hotspot_text_from_units(&units, unit_bytes, ret, size);
	if (find_name(memory, vm, thread, &colors) != string ||
	    hotspot_object_field(memory, objects, string, vm->string_value, &colors) != array)
		return HOTSPOT_NAME_UNREAD;
	return hotspot_may_be_stale(memory, objects, colors) ? HOTSPOT_NAME_DOUBTFUL : HOTSPOT_NAME_SURE;
}
