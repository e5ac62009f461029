/* Chooses the rule for an address of one file, inside the helper. Each table is opened when it is first needed. */
#pragma once

#include "helper/names/names.h"
#include "helper/rules/fde.h"

struct rule_finder;

/* The image and the names must outlive it. */
int rule_finder_new(const struct image *image, struct names *names, struct rule_finder **ret);
void rule_finder_free(struct rule_finder *finder);
DEFINE_CLEANUP(struct rule_finder *, rule_finder_free)

const struct fde_index *rule_finder_fdes(const struct rule_finder *finder);

/* From every source. is_return: the address is a return address minus one. */
void rule_finder_rule(struct rule_finder *finder, uint64_t address, bool is_return, struct rule *ret);

/* From .eh_frame alone, for reading ahead. The rule holds up to *ret_end. False if rule_finder_rule() must be asked
 * about each address up to there. */
bool rule_finder_row(const struct rule_finder *finder, uint64_t address, struct rule *ret, uint64_t *ret_end);
