/* The name of a function or an inlined call, as its symbol would read if it had one. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The entry that all inlined copies of a function refer to, or else the entry itself. */
Dwarf_Die dwarf_name_origin(Dwarf_Die *entry);

bool dwarf_name_has_namespaces(Dwarf_Die *unit);

/* With `qualify`, for languages that have namespaces, a function without a mangled name gets those of its parents.
 * False if it has no name. */
bool dwarf_name_write(Dwarf_Die *entry, bool qualify, char *ret_text, size_t size);
