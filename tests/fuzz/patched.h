/* Random bytes hardly ever make an ELF file worth naming, so these targets take a real program and read their input
 * as changes to it: which section, where in it, and the new byte. */
#pragma once

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "helper/elf/sections.h"

#define MAX_REGIONS 64
#define MAX_PATCHES 256
#define POSITION_BITS 24

struct region {
	size_t offset;
	size_t size;
};

struct specimen {
	char *bytes;
	size_t size;
	struct region regions[MAX_REGIONS];
	size_t region_count;
	uint64_t text_start;
	uint64_t text_size;
};

static inline void specimen_add_region(struct specimen *specimen, size_t offset, size_t size)
{
	if (size && specimen->region_count < MAX_REGIONS)
		specimen->regions[specimen->region_count++] = (struct region){ .offset = offset, .size = size };
}

/* Sections whose names start with one of the prefixes can be changed, and so can the headers. */
static inline void specimen_load(struct specimen *specimen, const char *path, const char *const *prefixes)
{
	CLEANUP(fclose) FILE *file = fopen(path, "re");
	assert(file && "run it from the top of the tree, after `make fuzzers`");

	elf_version(EV_CURRENT);
	CLEANUP(elf_end) Elf *elf = elf_begin(fileno(file), ELF_C_READ_MMAP, NULL);
	const char *bytes = elf_rawfile(elf, &specimen->size);
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	specimen->bytes = malloc(specimen->size);
	assert(bytes && header && specimen->bytes);
	memcpy(specimen->bytes, bytes, specimen->size);

	specimen_add_region(specimen, 0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr));
	specimen_add_region(specimen, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
	for (struct section section = { 0 }; sections_next(elf, &section);) {
		for (const char *const *prefix = prefixes; *prefix; prefix++)
			if (text_starts_with(section.name, *prefix))
				specimen_add_region(specimen, section.header.sh_offset, section.header.sh_size);
		if ((section.header.sh_flags & SHF_EXECINSTR) && !specimen->text_start)
			specimen->text_start = section.header.sh_addr;
		if (section.header.sh_flags & SHF_EXECINSTR)
			specimen->text_size = section.header.sh_addr + section.header.sh_size - specimen->text_start;
	}
}

/* Positions are drawn so that the start of a section, where its header is, comes up often. */
static inline char *specimen_patch(const struct specimen *specimen, struct reader input)
{
	char *copy = malloc(specimen->size);
	assert(copy);
	memcpy(copy, specimen->bytes, specimen->size);

	for (int i = 0; i < MAX_PATCHES; i++) {
		struct region region = specimen->regions[reader_unsigned(&input, 1) % specimen->region_count];
		uint64_t position = reader_unsigned(&input, POSITION_BITS / 8);
		position >>= reader_unsigned(&input, 1) % POSITION_BITS;
		char byte = (char)reader_unsigned(&input, 1);
		if (input.failed)
			break;
		copy[region.offset + position % region.size] = byte;
	}
	return copy;
}
