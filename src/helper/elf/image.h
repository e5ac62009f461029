/* A mapped ELF file, inside the helper. */
#pragma once

#include <libelf.h>

#include "base/reader.h"
#include "machine/machine.h"
#include "wire/outline.h"

struct image {
	Elf *elf;
	const uint8_t *bytes;
	struct outline outline;
	const struct machine *machine; /* NULL if it cannot be unwound */
	uint64_t entry;
	uint64_t fde_table_address; /* of .eh_frame_hdr; 0 if there is none */
};

/* The Elf stays the caller's. -ENOEXEC if it is no program or library. */
int image_init(struct image *image, Elf *elf);

/* For a member of an archive that begins at that offset in it: makes every offset count from the archive's start. */
void image_place_in_archive(struct image *image, uint64_t member_offset);

/* From an address to the end of its segment. Empty if it is not in the file. */
struct reader image_read(const struct image *image, uint64_t address);

/* Empty unless the address is in an executable segment or at its end. */
struct code image_code(const struct image *image, uint64_t address);

/* These are false on a machine that is known only in part. */
bool image_decode(const struct image *image, uint64_t address, struct instruction *ret);
bool image_has_idiom(const struct image *image, uint64_t address, enum idiom idiom);
