/* Places in the source, from a unit's line table. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Zeroed if unknown. */
struct dwarf_place {
	const char *file;
	uint32_t line;
};

struct dwarf_place dwarf_place_of_address(Dwarf_Die *unit, uint64_t address);
struct dwarf_place dwarf_place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined_call);

/* Absolute, if the unit says where it was compiled. False if the place is unknown or its path does not fit. */
bool dwarf_place_write_path(Dwarf_Die *unit, struct dwarf_place place, char *ret_path, size_t size);
