/* In many kernels a vDSO function is one jump to an inner function that has no symbol, and the time is spent there. */
#pragma once

#include "helper/elf/symbols.h"

/* Names such an inner function after the exported one that jumps to it. False for any file but a vDSO. */
bool vdso_at(Elf *elf, const struct symbols *symbols, uint64_t address, struct symbol *ret);
