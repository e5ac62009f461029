/* Finds where Go's linker put its table, and the addresses that the table's offsets count from. */
#pragma once

#include <libelf.h>

#include "base/reader.h"

#define GO_MAGIC_1_18 0xfffffff0u
#define GO_MAGIC_1_20 0xfffffff1u

/* The base of the inline trees is one of these words. Releases move it without changing the magic number. */
#define GO_MODULE_BASES 12

struct go_module {
	struct reader table; /* from its header on */
	uint64_t text_start;
	uint64_t text_end;
	uint64_t bases[GO_MODULE_BASES];
};

/* Fails as go_table_open() does. */
int go_module_find(Elf *elf, struct go_module *ret);
