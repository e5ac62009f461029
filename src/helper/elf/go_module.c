#include "helper/elf/go_module.h"

#include <errno.h>
#include <string.h>

#include "helper/elf/sections.h"

#define WORD_BYTES sizeof(uint64_t)
#define HEADER_POINTER_SIZE_AT 7
#define HEADER_NAMES_OFFSET_AT 32
#define MAX_HEADERS_TRIED 8

/* Words of the runtime's moduledata. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	MODULE_FIRST_BASE = 38,
	MODULE_WORDS = MODULE_FIRST_BASE + GO_MODULE_BASES,
};

/* An external linker merges the table of an older position-independent program into the last of these. */
static const char *const table_sections[] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro" };
static const char *const module_sections[] = { ".go.module", ".noptrdata" };

/* lld leaves a pointer zero in the file, and its value only in the relocation. */
static Elf_Data *find_relocations(Elf *elf)
{
	struct section section;
	if (!sections_find(elf, ".rela.dyn", &section) && !sections_find(elf, ".rela", &section))
		return NULL;
	return elf_getdata(section.handle, NULL);
}

static bool is_relative(const GElf_Rela *relocation)
{
	uint32_t type = GELF_R_TYPE(relocation->r_info);
	return type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE;
}

static void read_words(Elf *elf, uint64_t address, uint64_t ret_words[MODULE_WORDS])
{
	struct reader bytes = sections_read_at(elf, address);
	Elf_Data *relocations = find_relocations(elf);
	GElf_Rela relocation;

	for (size_t i = 0; i < MODULE_WORDS; i++)
		ret_words[i] = reader_unsigned(&bytes, WORD_BYTES);
	if (ret_words[MODULE_HEADER])
		return;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t word = (relocation.r_offset - address) / WORD_BYTES;
		if (word < MODULE_WORDS && is_relative(&relocation))
			ret_words[word] = relocation.r_addend;
	}
}

/* The module starts with two pointers: to the table's header, and to its names. */
static bool find_module_in_place(Elf *elf, const uint64_t pointers[2], uint64_t *ret_address)
{
	for (size_t i = 0; i < LENGTH(module_sections); i++) {
		struct section section;
		if (!sections_find(elf, module_sections[i], &section))
			continue;

		struct reader data = sections_bytes(&section);
		const uint8_t *found = memmem(data.bytes, data.size, pointers, 2 * WORD_BYTES);
		if (found) {
			*ret_address = section.header.sh_addr + (found - data.bytes);
			return true;
		}
	}
	return false;
}

static bool find_module_in_relocations(Elf *elf, uint64_t header_address, uint64_t *ret_address)
{
	Elf_Data *relocations = find_relocations(elf);
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		if (is_relative(&relocation) && (uint64_t)relocation.r_addend == header_address) {
			*ret_address = relocation.r_offset;
			return true;
		}
	}
	return false;
}

static bool read_module(Elf *elf, uint64_t header_address, struct go_module *ret)
{
	struct reader table = sections_read_at(elf, header_address);
	uint64_t words[MODULE_WORDS];
	uint64_t address = 0;

	reader_seek(&table, HEADER_NAMES_OFFSET_AT);
	const uint64_t pointers[] = { header_address, header_address + reader_unsigned(&table, WORD_BYTES) };
	if (!find_module_in_place(elf, pointers, &address) &&
	    !find_module_in_relocations(elf, header_address, &address))
		return false;

	read_words(elf, address, words);
	if (!reader_seek(&table, 0) || words[MODULE_NAMES] != pointers[MODULE_NAMES])
		return false;

	*ret = (struct go_module){ .table = table, .text_start = words[MODULE_TEXT], .text_end = words[MODULE_MAX_PC] };
	memcpy(ret->bases, words + MODULE_FIRST_BASE, sizeof(ret->bases));
	return true;
}

static bool is_header(uint64_t first_word)
{
	uint32_t magic = first_word;
	uint16_t padding = first_word >> 32;

	return (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20) && !padding &&
	       first_word >> HEADER_POINTER_SIZE_AT * 8 == WORD_BYTES;
}

static bool search_section(Elf *elf, const struct section *section, struct go_module *ret)
{
	struct reader bytes = sections_bytes(section);

	for (int tried = 0; tried < MAX_HEADERS_TRIED && !bytes.failed;) {
		uint64_t address = section->header.sh_addr + bytes.position;
		if (!is_header(reader_unsigned(&bytes, WORD_BYTES)))
			continue;
		if (read_module(elf, address, ret))
			return true;
		tried++;
	}
	return false;
}

int go_module_find(Elf *elf, struct go_module *ret)
{
	if (!sections_has(elf, ".noptrdata"))
		return -ENOENT;

	for (size_t i = 0; i < LENGTH(table_sections); i++) {
		struct section section;
		if (sections_find(elf, table_sections[i], &section))
			return search_section(elf, &section, ret) ? 0 : -EBADMSG;
	}
	return -EBADMSG;
}
