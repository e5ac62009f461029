/* libdw inflates every compressed debug section of a file, needed or not, and keeps it as long as the Elf lives.
 * So it is given a small ELF image instead, which holds just the sections that naming reads, already inflated. */
#pragma once

#include "base/reader.h"
#include "helper/names/debug_file.h"

/* What the image would take: 0 if nothing is compressed and libdw can read the file in place. */
uint64_t dwarf_image_bytes(Elf *elf, bool lines);

/* -EBADMSG if a section does not inflate to its stated size. */
int dwarf_image_build(Elf *elf, bool lines, struct debug_file *ret);

/* One section's contents, which outlive the Elf; empty if it is absent. If it was compressed they are in
 * *ret_unpacked, which the caller frees. -EFBIG if that would take more than max_bytes. */
int dwarf_image_section(Elf *elf, const char *name, size_t max_bytes, struct reader *ret, void **ret_unpacked);
