/* Rules from DWARF's call frame information, by way of libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "machine/machine.h"

/* A zeroed one has no rules. */
struct cfi {
	Dwarf_CFI *table;

	/* Where libdw is given a file of our own making. */
	Dwarf *dwarf;
	Elf *elf;
	void *bytes;
};

/* A file without the section, or with a damaged one, leaves the cfi without rules. */
void cfi_open_eh_frame(struct cfi *cfi, Elf *elf);
void cfi_open_debug_frame(struct cfi *cfi, Elf *elf);
void cfi_release(struct cfi *cfi);

/* False if the table does not cover the address. The rule holds from there up to *ret_end. */
bool cfi_find(const struct cfi *cfi, const struct machine *machine, uint64_t address, struct rule *ret,
	      uint64_t *ret_end);
