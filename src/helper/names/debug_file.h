/* Files that hold what was stripped from another: where to look for them, and whether one belongs. */
#pragma once

#include "helper/elf/file_map.h"
#include "helper/names/names.h"

/* A zeroed one is absent. */
struct debug_file {
	Elf *elf;
	/* What elf reads: one of these. */
	struct file_map map;
	void *image;
};

void debug_file_release(struct debug_file *file);

/* owner is the file that names the one wanted; path is where the program or library is. */
void debug_file_candidates(Elf *owner, enum names_role role, const char *path, struct names_candidates *ret);

/* A path that is too long, or one too many, is left out. */
void debug_file_add_candidate(struct names_candidates *candidates, const char *format, ...) PRINTF(2);

/* Fails as names_attach() does. */
int debug_file_open(Elf *owner, enum names_role role, int fd, struct debug_file *ret);

/* The small symbol file that Fedora and others compress into .gnu_debugdata. -ENOENT if there is none, and
 * -EFBIG if unpacking it would take more than about max_bytes. */
int debug_file_unpack(Elf *owner, size_t max_bytes, struct debug_file *ret);

bool debug_file_has_dwarf(Elf *elf);
bool debug_file_needs_supplement(Elf *elf);
