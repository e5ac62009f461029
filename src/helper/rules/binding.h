/* Lazy binding on a machine with a link register. The head of the PLT pushes the return address, with one more word,
 * and jumps to the dynamic loader's resolver, which pops them. The head has no table, and the resolver's leaves the
 * pair out of its frame. */
#pragma once

#include "helper/elf/image.h"
#include "helper/rules/cfi.h"

/* Returns whether this was a row of the resolver's table. */
bool binding_mend_row(const struct machine *machine, struct rule *rule);

/* For the instructions that come before those rows. False at any other. */
bool binding_find_rule(const struct image *image, const struct cfi *eh_frame, uint64_t address, struct rule *ret);
