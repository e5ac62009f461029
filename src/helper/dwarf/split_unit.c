#include "helper/dwarf/split_unit.h"

#include <dwarf.h>
#include <string.h>

#include "helper/elf/sections.h"

#define MAX_NAME_BYTES 24
/* In 32-bit DWARF, the table of offsets follows a header of this size. */
#define RNGLISTS_HEADER_BYTES 12

enum {
	SKELETON_ADDR = SPLIT_SECTION_COUNT,
	SKELETON_RANGES,
	SECTION_COUNT,
};

/* Section 0 is empty by rule, and section 1 holds the names. */
#define NAMES_SECTION 1
#define FIRST_SECTION 2

static const char section_names[SECTION_COUNT][MAX_NAME_BYTES] = {
	[SPLIT_INFO] = ".debug_info",
	[SPLIT_ABBREV] = ".debug_abbrev",
	[SPLIT_STR_OFFSETS] = ".debug_str_offsets",
	[SPLIT_RNGLISTS] = ".debug_rnglists",
	[SPLIT_STR] = ".debug_str",
	[SKELETON_ADDR] = ".debug_addr",
	[SKELETON_RANGES] = ".debug_ranges",
};

struct frame_of_file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_SECTION + SECTION_COUNT];
	char names[SECTION_COUNT][MAX_NAME_BYTES];
};

struct split_unit {
	struct frame_of_file file;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_Die entry;
	struct reader range_lists;
	/* What the unit's lists of ranges count from. Only the skeleton knows it. */
	Dwarf_Addr base_address;
};

DEFINE_CLEANUP(struct split_unit *, split_unit_free)

/* DWARF 5's attribute, or the one that GNU had for it before. */
static Dwarf_Attribute *either(Dwarf_Die *entry, unsigned standard, unsigned gnu, Dwarf_Attribute *ret)
{
	return dwarf_attr(entry, standard, ret) ?: dwarf_attr(entry, gnu, ret);
}

static uint64_t id_of(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	uint64_t id = 0;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_GNU_dwo_id, &attribute), &id))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

bool split_unit_link(Dwarf_Die *unit, struct split_link *ret)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));

	if (name)
		*ret = (struct split_link){ id_of(unit), name,
					    dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)) };
	return name;
}

/* Each section is given one byte of the file at first, and is then pointed at its real bytes. */
static int open_sections(struct split_unit *unit, const struct reader parts[SECTION_COUNT])
{
	struct frame_of_file *file = &unit->file;

	file->header = sections_new_header();
	file->header.e_shoff = offsetof(struct frame_of_file, sections);
	file->header.e_shnum = LENGTH(file->sections);
	file->header.e_shstrndx = NAMES_SECTION;
	memcpy(file->names, section_names, sizeof(section_names));
	file->sections[NAMES_SECTION] = (Elf64_Shdr){ .sh_name = MAX_NAME_BYTES - 1,
						      .sh_type = SHT_STRTAB,
						      .sh_offset = offsetof(struct frame_of_file, names),
						      .sh_size = sizeof(file->names) };
	for (size_t i = 0; i < SECTION_COUNT; i++)
		file->sections[FIRST_SECTION + i] = (Elf64_Shdr){ .sh_name = i * MAX_NAME_BYTES,
								  .sh_type = parts[i].size ? SHT_PROGBITS : SHT_NOBITS,
								  .sh_size = 1 };

	unit->elf = elf_memory((char *)file, sizeof(*file));
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		Elf_Data *data = elf_getdata(elf_getscn(unit->elf, FIRST_SECTION + i), NULL);
		if (!data)
			return -ENOMEM;
		data->d_buf = (void *)parts[i].bytes;
		data->d_size = parts[i].size;
	}
	unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
	return unit->dwarf ? 0 : -EBADMSG;
}

/* Units of types may come before it. */
static int find_entry(struct split_unit *unit, uint64_t id)
{
	size_t header_size = 0;

	for (Dwarf_Off offset = 0, next = 0;
	     !dwarf_nextcu(unit->dwarf, offset, &next, &header_size, NULL, NULL, NULL) && next > offset; offset = next)
		if (dwarf_offdie(unit->dwarf, offset + header_size, &unit->entry) &&
		    dwarf_tag(&unit->entry) == DW_TAG_compile_unit && id_of(&unit->entry) == id)
			return 0;
	return -EBADMSG;
}

/* The skeleton's section, from where the attribute says that this unit's part begins. */
static struct reader skeleton_part(Dwarf_Die *skeleton, const char *name, unsigned standard, unsigned gnu)
{
	struct reader section = sections_read(dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)), name);
	Dwarf_Attribute attribute;
	Dwarf_Word start = 0;

	if (either(skeleton, standard, gnu, &attribute) && dwarf_formudata(&attribute, &start))
		start = section.size;
	start = MIN(start, section.size);
	return reader_of(section.bytes + start, section.size - start);
}

int split_unit_open(const struct split_sections *sections, Dwarf_Die *skeleton, uint64_t id, struct split_unit **ret)
{
	CLEANUP(split_unit_free) struct split_unit *unit = calloc(1, sizeof(*unit));
	struct reader parts[SECTION_COUNT] = { 0 };
	if (!unit)
		return -ENOMEM;

	memcpy(parts, sections->parts, sizeof(sections->parts));
	unit->range_lists = parts[SPLIT_RNGLISTS];
	if (skeleton) {
		parts[SKELETON_ADDR] = skeleton_part(skeleton, ".debug_addr", DW_AT_addr_base, DW_AT_GNU_addr_base);
		parts[SKELETON_RANGES] =
			skeleton_part(skeleton, ".debug_ranges", DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base);
		dwarf_lowpc(skeleton, &unit->base_address);
	}

	int err = open_sections(unit, parts) ?: find_entry(unit, id);
	if (!err)
		*ret = TAKE(unit);
	return err;
}

void split_unit_free(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_end(unit->dwarf);
	elf_end(unit->elf);
	free(unit);
}

bool split_unit_is_in(const struct split_sections *sections, uint64_t id)
{
	CLEANUP(split_unit_free) struct split_unit *unit = NULL;
	return split_unit_open(sections, NULL, id, &unit) == 0;
}

Dwarf_Die *split_unit_entry(struct split_unit *unit)
{
	return &unit->entry;
}

/* Where the entry's list begins in its section. -1 if it has none. */
static ptrdiff_t find_list(const struct split_unit *unit, Dwarf_Die *entry)
{
	struct reader lists = unit->range_lists;
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	if (dwarf_formudata(dwarf_attr(entry, DW_AT_ranges, &attribute), &value) || value > INT32_MAX)
		return -1;
	if (dwarf_whatform(&attribute) != DW_FORM_rnglistx)
		return (ptrdiff_t)value;

	reader_bytes(&lists, RNGLISTS_HEADER_BYTES + value * sizeof(uint32_t));
	uint64_t offset = reader_unsigned(&lists, sizeof(uint32_t));
	return lists.failed ? -1 : (ptrdiff_t)(RNGLISTS_HEADER_BYTES + offset);
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, ptrdiff_t next, Dwarf_Addr *base,
			    Dwarf_Addr *ret_start, Dwarf_Addr *ret_end)
{
	ptrdiff_t list = next ? -1 : find_list(unit, entry);
	if (list < 0)
		return dwarf_ranges(entry, next, base, ret_start, ret_end);

	/* libdw takes the caller's base address only when it goes on with a list, so the list is begun for it. */
	*base = unit->base_address;
	next = dwarf_ranges(entry, list, base, ret_start, ret_end);

	/* That cannot be done at offset 0, which only DWARF 4 has. There every range counts from the base. */
	if (list == 0 && *base == 0) {
		*base = unit->base_address;
		*ret_start += *base;
		*ret_end += *base;
	}
	return next;
}
