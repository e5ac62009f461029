/* The half of a unit that is in a .dwo or .dwp file, made readable by libdw. libdw would open a .dwo file by itself,
 * which the sandbox forbids, and reads no .dwp before version 0.191. So it is shown a small ELF file whose sections
 * point at the unit's bytes, and at the tables of addresses that stayed with the skeleton. */
#pragma once

#include <elfutils/libdw.h>

#include "helper/dwarf/split_files.h"

struct split_unit;

/* False if the unit is no skeleton. */
bool split_unit_link(Dwarf_Die *unit, struct split_link *ret);

bool split_unit_is_in(const struct split_sections *sections, uint64_t id);

/* The sections and the skeleton's file must outlive the result. -EBADMSG if it is damaged. */
int split_unit_open(const struct split_sections *sections, Dwarf_Die *skeleton, uint64_t id, struct split_unit **ret);
void split_unit_free(struct split_unit *unit);

Dwarf_Die *split_unit_entry(struct split_unit *unit);

/* As dwarf_ranges(), for an entry of the unit. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, ptrdiff_t next, Dwarf_Addr *base,
			    Dwarf_Addr *ret_start, Dwarf_Addr *ret_end);
