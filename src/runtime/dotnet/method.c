#include "runtime/dotnet/method.h"

#include "runtime/dotnet/layout.h"

#define WORD sizeof(uint64_t)
/* A method's row is split between itself and its chunk, in this many bits each. */
#define ROW_PART_BITS 12

#define CLASS_ROW_SHIFT 8
#define OLD_CLASS_ROW_SHIFT 16
#define CLASS_HAS_CANONICAL 0x3
#define OLD_CLASS_HAS_MODULE_SLOT 0x10
#define VIRTUALS_PER_SLOT 8

#define ASSEMBLY_IMAGE 8
#define LAYOUT_IS_MAPPED 0x1

/* The methods of a class lie after a few of these. */
struct chunk {
	uint64_t class;
	uint64_t next;
	uint16_t size;
	uint16_t row_high;
};

/* A MethodTable. */
struct class
{
	uint32_t others[2];
	uint32_t row_and_flags;
	uint16_t virtual_count;
	uint64_t parent;
	uint64_t module;
	uint64_t auxiliary;
	uint64_t canonical;
	uint64_t slots[2];
};

struct layout {
	uint64_t functions;
	uint64_t base;
	uint32_t size;
	uint32_t flags;
};

/* The optional slots are in the order of their flags. Two fit in the class, and the others follow its virtual table. */
static uint64_t find_old_module(struct target_reader *memory, uint64_t address, struct class class)
{
	if (class.canonical & CLASS_HAS_CANONICAL) {
		address = class.canonical & ~(WORD - 1);
		if (!target_read(memory, address, &class, sizeof(class)))
			return 0;
	}
	if (!(class.row_and_flags & OLD_CLASS_HAS_MODULE_SLOT))
		return class.module;

	size_t slot = __builtin_popcount(class.row_and_flags & (OLD_CLASS_HAS_MODULE_SLOT - 1));
	if (slot >= LENGTH(class.slots))
		slot += howmany(class.virtual_count, VIRTUALS_PER_SLOT);
	return target_read_word(memory, address + offsetof(struct class, slots) + slot * WORD);
}

bool dotnet_method_name(struct target_reader *memory, const struct dotnet_version *version, uint64_t method,
			char ret[DOTNET_NAME_BYTES])
{
	struct dotnet_method head;
	struct chunk chunk;
	struct class class;
	struct layout layout;

	if (!target_read(memory, method, &head, sizeof(head)))
		return false;
	/* These have no class. Some are the runtime's own, such as IL_STUB_PInvoke. */
	if ((head.flags & DOTNET_METHOD_KIND_MASK) == DOTNET_METHOD_IS_DYNAMIC)
		return target_read_text(memory, target_read_word(memory, method + version->dynamic_name), ret,
					DOTNET_NAME_BYTES);
	if (!target_read(memory, method - head.words_into_chunk * WORD - sizeof(chunk), &chunk, sizeof(chunk)) ||
	    !target_read(memory, chunk.class, &class, sizeof(class)))
		return false;

	uint64_t module = version->has_module_slot ? find_old_module(memory, chunk.class, class) : class.module;
	uint64_t image =
		target_read_word(memory, target_read_word(memory, module + version->module_assembly) + ASSEMBLY_IMAGE);
	uint32_t part_mask = (1 << ROW_PART_BITS) - 1;
	return target_read(memory, target_read_word(memory, image + version->image_layout), &layout, sizeof(layout)) &&
	       dotnet_metadata_name(memory, (struct dotnet_image){ layout.base, layout.flags & LAYOUT_IS_MAPPED },
				    class.row_and_flags >>
					    (version->has_module_slot ? OLD_CLASS_ROW_SHIFT : CLASS_ROW_SHIFT),
				    (chunk.row_high & part_mask) << ROW_PART_BITS | (head.row_low & part_mask), ret);
}
