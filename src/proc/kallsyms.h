/* The kernel's symbols, with modules and BPF programs as they come. They are read when first needed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct kallsyms;

/* with_data also keeps variables, to name locks. `directory` is "/proc" outside tests. */
int kallsyms_new(const char *directory, bool with_data, struct kallsyms **ret);
void kallsyms_free(struct kallsyms *kallsyms);
DEFINE_CLEANUP(struct kallsyms *, kallsyms_free)

/* The function at the address, valid until the next call. NULL if none is known to be there. */
const char *kallsyms_function(struct kallsyms *kallsyms, uint64_t address);

/* The variable of the kernel image that the address lies in, likewise. */
const char *kallsyms_variable(struct kallsyms *kallsyms, uint64_t address, uint64_t *ret_offset);

/* Code that the kernel has just made, such as a BPF program. */
int kallsyms_add(struct kallsyms *kallsyms, uint64_t address, uint64_t size, const char *name);

/* Whether they were needed, and the kernel would not show their addresses. */
bool kallsyms_are_hidden(const struct kallsyms *kallsyms);
