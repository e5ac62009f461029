#include "helper/dwarf/image.h"

#include <endian.h>
#include <errno.h>
#include <libdeflate.h>
#include <string.h>
#include <zstd.h>

#include "base/text.h"
#include "helper/elf/sections.h"

#define GNU_MAGIC "ZLIB"
#define MAX_NAME_BYTES 24
#define MAX_SECTION_BYTES (UINT64_C(1) << 40)

/* The values of ELFCOMPRESS_*, which older headers lack. */
enum packing {
	PACKING_NONE,
	PACKING_ZLIB,
	PACKING_ZSTD,
};

static const struct {
	char name[MAX_NAME_BYTES];
	bool only_for_lines;
} wanted[] = {
	{ ".debug_info", false },        { ".debug_abbrev", false }, { ".debug_aranges", false },
	{ ".debug_addr", false },        { ".debug_ranges", false }, { ".debug_rnglists", false },
	{ ".debug_str_offsets", false }, { ".debug_str", false },    { ".debug_line_str", false },
	{ ".debug_line", true },
};

/* Section 0 is empty by rule, and section 1 holds the names. */
#define NAMES_SECTION 1
#define FIRST_SECTION 2

struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_SECTION + LENGTH(wanted)];
	char names[FIRST_SECTION + LENGTH(wanted)][MAX_NAME_BYTES];
	uint8_t contents[];
};

struct packed {
	uint32_t packing;
	struct reader bytes; /* positioned after any header */
	uint64_t size;
};

static bool is_gnu_packed(const struct section *section)
{
	return text_starts_with(section->name, ".zdebug");
}

/* Of size 0 if the section is absent. */
static struct packed find_packed(Elf *elf, const char *name)
{
	char gnu_name[MAX_NAME_BYTES + 1];
	struct section section;
	GElf_Chdr header;

	snprintf(gnu_name, sizeof(gnu_name), ".z%s", name + 1);
	if (!sections_find(elf, name, &section) && !sections_find(elf, gnu_name, &section))
		return (struct packed){ 0 };

	struct packed packed = { .bytes = sections_bytes(&section) };
	packed.size = packed.bytes.size;
	if (is_gnu_packed(&section)) {
		reader_bytes(&packed.bytes, strlen(GNU_MAGIC));
		packed.size = be64toh(reader_unsigned(&packed.bytes, sizeof(packed.size)));
		packed.packing = PACKING_ZLIB;
	} else if (gelf_getchdr(section.handle, &header)) {
		reader_bytes(&packed.bytes, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
		packed.size = header.ch_size;
		packed.packing = header.ch_type;
	}
	packed.size = MIN(packed.size, MAX_SECTION_BYTES);
	return packed;
}

static struct packed find_wanted(Elf *elf, size_t number, bool lines)
{
	return wanted[number].only_for_lines && !lines ? (struct packed){ 0 } : find_packed(elf, wanted[number].name);
}

static bool has_packed_section(Elf *elf)
{
	for (struct section section = { 0 }; sections_next(elf, &section);)
		if ((section.header.sh_flags & SHF_COMPRESSED) || is_gnu_packed(&section))
			return true;
	return false;
}

uint64_t dwarf_image_bytes(Elf *elf, bool lines)
{
	uint64_t bytes = sizeof(struct image);

	if (!has_packed_section(elf))
		return 0;
	for (size_t i = 0; i < LENGTH(wanted); i++)
		bytes += find_wanted(elf, i, lines).size;
	return bytes;
}

/* In about half of zlib's time, which for libc's debug file is a good part of a short run. */
static bool inflate_whole(const void *packed, size_t packed_size, uint8_t *ret_bytes, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && !libdeflate_zlib_decompress(inflater, packed, packed_size, ret_bytes, size, NULL);

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

static bool unpack(struct packed packed, uint8_t *ret_bytes)
{
	size_t packed_size = reader_left(&packed.bytes);
	const void *bytes = reader_bytes(&packed.bytes, packed_size);
	size_t size = packed.size;

	if (!bytes)
		return false;
	if (packed.packing == PACKING_ZLIB)
		return inflate_whole(bytes, packed_size, ret_bytes, size);
	if (packed.packing == PACKING_ZSTD)
		return ZSTD_decompress(ret_bytes, size, bytes, packed_size) == size;
	if (packed.packing != PACKING_NONE || packed_size != size)
		return false;
	memcpy(ret_bytes, bytes, size);
	return true;
}

int dwarf_image_section(Elf *elf, const char *name, size_t max_bytes, struct reader *ret, void **ret_unpacked)
{
	struct packed packed = find_packed(elf, name);

	if (packed.packing == PACKING_NONE) {
		*ret = sections_read_in_place(elf, name);
		return 0;
	}
	if (packed.size > max_bytes)
		return -EFBIG;

	/* The spare byte ends a last string that lacks its NUL. */
	CLEANUP(free) uint8_t *bytes = calloc(1, packed.size + 1);
	if (!bytes)
		return -ENOMEM;
	if (!unpack(packed, bytes))
		return -EBADMSG;
	*ret = reader_of(bytes, packed.size);
	*ret_unpacked = TAKE(bytes);
	return 0;
}

static void start_image(struct image *image)
{
	image->header = sections_new_header();
	image->header.e_shoff = offsetof(struct image, sections);
	image->header.e_shnum = FIRST_SECTION;
	image->header.e_shstrndx = NAMES_SECTION;
	image->sections[NAMES_SECTION] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct image, names),
		.sh_size = sizeof(image->names),
	};
}

static void add_section(struct image *image, const char name[MAX_NAME_BYTES], uint64_t offset, uint64_t size)
{
	size_t number = image->header.e_shnum++;

	memcpy(image->names[number], name, MAX_NAME_BYTES);
	image->sections[number] = (Elf64_Shdr){
		.sh_name = number * MAX_NAME_BYTES,
		.sh_type = SHT_PROGBITS,
		.sh_offset = offset,
		.sh_size = size,
	};
}

int dwarf_image_build(Elf *elf, bool lines, struct debug_file *ret)
{
	/* The spare byte ends a last string that lacks its NUL. */
	uint64_t size = MAX(dwarf_image_bytes(elf, lines), sizeof(struct image));
	uint64_t offset = offsetof(struct image, contents);
	CLEANUP(free) struct image *image = calloc(1, size + 1);
	if (!image)
		return -ENOMEM;

	start_image(image);
	for (size_t i = 0; i < LENGTH(wanted); i++) {
		struct packed packed = find_wanted(elf, i, lines);
		if (!packed.size)
			continue;
		if (packed.size > size - offset || !unpack(packed, (uint8_t *)image + offset))
			return -EBADMSG;
		add_section(image, wanted[i].name, offset, packed.size);
		offset += packed.size;
	}

	Elf *opened = elf_memory((char *)image, size);
	if (!opened)
		return -ENOMEM;

	*ret = (struct debug_file){ .elf = opened, .image = TAKE(image) };
	return 0;
}
