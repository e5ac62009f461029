/* Which compilation unit an address is in, found without decoding any. A zeroed one has read nothing yet. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "helper/elf/ranges.h"

struct dwarf_units {
	Dwarf *dwarf;
	struct ranges ranges; /* each with the offset of its unit's header */
	bool listed_read;
	bool all_read;
	Dwarf_Off known_end; /* libdw keeps a record for every unit before this */
	size_t known_count;
};

struct dwarf_unit {
	Dwarf_Die entry;
	uint64_t size;
};

void dwarf_units_release(struct dwarf_units *units);

/* Call after replacing units->dwarf by a fresh handle on the same file. */
void dwarf_units_restart(struct dwarf_units *units);

/* -ENOENT if no unit claims the address. */
int dwarf_units_find(struct dwarf_units *units, uint64_t address, Dwarf_Off *ret_offset);

/* The last unit that claims any address, or the first if none does. */
int dwarf_units_find_last(struct dwarf_units *units, Dwarf_Off *ret_offset);

/* -EFBIG if the file has too many units before it, -EBADMSG if it is damaged. */
int dwarf_units_open(struct dwarf_units *units, Dwarf_Off offset, struct dwarf_unit *ret);

/* With libdw's records, by estimate. */
size_t dwarf_units_bytes(const struct dwarf_units *units);
