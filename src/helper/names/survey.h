/* For naming a profile away from its host: what a file on disk can give, told from its headers alone.
 * Unlike the rest of this folder it runs in the caller's process, so it is not for the daemon. */
#pragma once

#include "helper/elf/sections.h"

/* In rising order of worth. */
enum survey_names {
	SURVEY_EXPORTS,
	SURVEY_SYMBOLS,
	SURVEY_DWARF,
};

struct survey {
	struct hex_id build_id;
	enum survey_names names;
	bool has_code;
};

/* -ENOEXEC unless it is an ELF file with a build ID. */
int survey_file(int fd, struct survey *ret);

/* A profile holds offsets in a program, and the program's debug file has lost them. This makes a file to open in the
 * program's place: it has the build ID, no code, and the segments laid out as linkers do. Offsets from
 * ret_certain_end on lie past a writable segment, whose length in the file is lost too, and may be off by some pages.
 * Returns a descriptor. */
int survey_make_stand_in(int debug_fd, uint64_t *ret_certain_end);
