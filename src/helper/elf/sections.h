/* The parts of an ELF file that naming reads, found by name or by address. What is absent or damaged reads as empty. */
#pragma once

#include <gelf.h>

#include "base/cleanup.h"
#include "base/reader.h"

DEFINE_CLEANUP(Elf *, elf_end)

struct section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* Start from a zeroed section. */
bool sections_next(Elf *elf, struct section *section);

/* Sections without contents in the file (SHT_NOBITS) are not found. */
bool sections_find(Elf *elf, const char *name, struct section *ret);
bool sections_has(Elf *elf, const char *name);

struct reader sections_bytes(const struct section *section);
struct reader sections_read(Elf *elf, const char *name);

/* As sections_read(), but the bytes are those of the file itself, and so outlive the Elf. */
struct reader sections_read_in_place(Elf *elf, const char *name);

/* From a virtual address to the end of its segment. */
struct reader sections_read_at(Elf *elf, uint64_t address);

struct reader sections_build_id(Elf *elf);

#define SECTIONS_MAX_ID_BYTES 64

struct hex_id {
	char text[2 * SECTIONS_MAX_ID_BYTES + 1];
};

/* Empty for an ID that is too short or too long to be one. */
struct hex_id sections_hex_id(struct reader id);

/* For a file made in memory, with no sections or segments yet. */
Elf64_Ehdr sections_new_header(void);
