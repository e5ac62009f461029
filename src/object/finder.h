/* Chooses the rule for an address of one file, inside the helper. Each table is opened when it is first needed. */
#pragma once

#include "object/fde.h"
#include "object/names.h"

struct finder;

/* The image and the names must outlive it. */
int finder_new(const struct image *image, struct names *names, struct finder **ret);
void finder_free(struct finder *finder);
DEFINE_CLEANUP(struct finder *, finder_free)

const struct fde_index *finder_fdes(const struct finder *finder);

/* From every source. is_return: the address is a return address minus one. */
void finder_rule(struct finder *finder, uint64_t address, bool is_return, struct rule *ret);

/* From .eh_frame alone, for reading ahead. The rule holds up to *ret_end. False if finder_rule() must be asked about
 * each address up to there. */
bool finder_row(const struct finder *finder, uint64_t address, struct rule *ret, uint64_t *ret_end);
