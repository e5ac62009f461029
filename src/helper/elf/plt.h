/* The stubs through which calls leave a file. Linkers lay them out in many ways, so a stub is not known by its
 * position: its instructions are decoded to find the slot it jumps through, and that slot's relocation names it. */
#pragma once

#include "helper/elf/symbols.h"

/* The name is that of the function which the stub leads to. */
bool plt_at(Elf *elf, const struct symbols *symbols, uint64_t address, struct symbol *ret);
