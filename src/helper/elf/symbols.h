/* The symbol tables of a file and of its debug files, read as one. A zeroed one is empty. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "helper/elf/ranges.h"

/* .dynsym, and a .symtab each from the file, its .gnu_debugdata and its debug file. */
#define SYMBOLS_MAX_TABLES 4

struct symbol_table {
	Elf *elf;
	Elf_Data *symbols;
	Elf_Data *versions; /* may be NULL */
	size_t strings_index;
	bool exported;
};

struct symbols {
	struct symbol_table tables[SYMBOLS_MAX_TABLES];
	size_t table_count;
	struct ranges functions;
	struct ranges unsized; /* functions of size 0 */
};

struct symbol {
	const char *name; /* as in the table */
	uint64_t start;
	uint64_t size;
};

void symbols_release(struct symbols *symbols);

/* type is SHT_DYNSYM, which comes first, or SHT_SYMTAB. False if the file has no such table. */
bool symbols_add_table(struct symbols *symbols, Elf *elf, uint32_t type);

/* Call after the last table is added and before symbols_at(). -EFBIG if the index would take more than
 * max_bytes. */
int symbols_index(struct symbols *symbols, size_t max_bytes);

/* The function whose size covers the address, under the best known of its names. */
bool symbols_at(const struct symbols *symbols, uint64_t address, struct symbol *ret);

/* The nearest function of size 0 at or before the address. Whether it reaches that far is for the caller to know. */
bool symbols_unsized_before(const struct symbols *symbols, uint64_t address, struct symbol *ret);

bool symbols_is_vdso_name(const char *name);

/* As symbols_at() for data. It needs no index, and reads every table. */
bool symbols_variable_at(const struct symbols *symbols, uint64_t address, struct symbol *ret);

bool symbols_find(const struct symbols *symbols, const char *name, struct symbol *ret);
