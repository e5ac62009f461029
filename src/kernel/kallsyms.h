/* Names for the kernel's addresses. The kernel looks each one up in its own table, which so is never read whole, and
 * has modules and BPF programs as soon as they are loaded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct kallsyms;

/* What the kernel prints for %pS, valid until the next call; NULL if it could not be asked. */
typedef const char *kallsyms_describer(uint64_t address, void *context);

/* `directory` is "/proc" outside tests. */
int kallsyms_new(const char *directory, kallsyms_describer *describe, void *context, struct kallsyms **ret);
void kallsyms_free(struct kallsyms *kallsyms);
DEFINE_CLEANUP(struct kallsyms *, kallsyms_free)

/* Names addresses even where the kernel hides them from this process. */
void kallsyms_ignore_hiding(struct kallsyms *kallsyms);

/* The function at the address, valid until the next call. NULL if none is known to be there. */
const char *kallsyms_function(struct kallsyms *kallsyms, uint64_t address);

/* The variable that the address lies in, likewise. */
const char *kallsyms_variable(struct kallsyms *kallsyms, uint64_t address, uint64_t *ret_offset);

/* Code that the kernel has just made, such as a BPF program, which may be gone when its samples are named. */
int kallsyms_add(struct kallsyms *kallsyms, uint64_t address, uint64_t size, const char *name);

/* Whether the kernel lets this process see its addresses. Where it does not, nothing is named by default. */
bool kallsyms_are_shown(const char *directory);

/* Whether a name was wanted, and withheld for that reason. */
bool kallsyms_were_missed(const struct kallsyms *kallsyms);
