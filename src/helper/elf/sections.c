#include "helper/elf/sections.h"

#include <elfutils/libdwelf.h>
#include <string.h>

bool sections_next(Elf *elf, struct section *section)
{
	size_t names_index = SHN_UNDEF;
	if (elf_getshdrstrndx(elf, &names_index))
		return false;

	section->handle = elf_nextscn(elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header))
		return false;

	section->name = elf_strptr(elf, names_index, section->header.sh_name) ?: "";
	return true;
}

bool sections_find(Elf *elf, const char *name, struct section *ret)
{
	for (struct section section = { 0 }; sections_next(elf, &section);) {
		if (section.header.sh_type != SHT_NOBITS && !strcmp(section.name, name)) {
			*ret = section;
			return true;
		}
	}
	return false;
}

bool sections_has(Elf *elf, const char *name)
{
	struct section section;
	return sections_find(elf, name, &section);
}

struct reader sections_bytes(const struct section *section)
{
	const Elf_Data *data = elf_rawdata(section->handle, NULL);
	return data && data->d_buf ? reader_of(data->d_buf, data->d_size) : reader_of("", 0);
}

struct reader sections_read(Elf *elf, const char *name)
{
	struct section section;
	return sections_find(elf, name, &section) ? sections_bytes(&section) : reader_of("", 0);
}

struct reader sections_read_in_place(Elf *elf, const char *name)
{
	size_t file_size = 0;
	const char *file = elf_rawfile(elf, &file_size);
	struct section section;

	if (!file || !sections_find(elf, name, &section) || section.header.sh_offset > file_size ||
	    section.header.sh_size > file_size - section.header.sh_offset)
		return reader_of("", 0);
	return reader_of(file + section.header.sh_offset, section.header.sh_size);
}

struct reader sections_read_at(Elf *elf, uint64_t address)
{
	size_t file_size = 0;
	const char *file = elf_rawfile(elf, &file_size);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
		uint64_t skipped = address - segment.p_vaddr;
		if (segment.p_type != PT_LOAD || skipped >= segment.p_filesz)
			continue;
		if (segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset)
			break;
		return reader_of(file + segment.p_offset + skipped, segment.p_filesz - skipped);
	}
	return reader_of("", 0);
}

struct reader sections_build_id(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	return size > 0 ? reader_of(bytes, size) : reader_of("", 0);
}

struct hex_id sections_hex_id(struct reader id)
{
	struct hex_id hex = { "" };

	for (size_t i = 0; i < id.size && id.size >= 2 && id.size <= SECTIONS_MAX_ID_BYTES; i++)
		snprintf(hex.text + 2 * i, sizeof("ff"), "%02x", id.bytes[i]);
	return hex;
}

Elf64_Ehdr sections_new_header(void)
{
	return (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_shentsize = sizeof(Elf64_Shdr),
	};
}
