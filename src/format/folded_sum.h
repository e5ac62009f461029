/* Sums many of the daemon's own folded files. Windows mostly repeat each other's stacks, so a stack is known by a
 * digest of its text and split into frames only the first time. */
#pragma once

#include "profile/merge.h"

struct folded_sum;

int folded_sum_new(struct folded_sum **ret);
void folded_sum_free(struct folded_sum *sum);
DEFINE_CLEANUP(struct folded_sum *, folded_sum_free)

/* Adds a file that is exactly as the daemon writes it, has the expected total, and has the unit of those before it.
 * Any other gives -EBADMSG and adds nothing: format_read() can then read it, or say what is wrong. */
int folded_sum_add(struct folded_sum *sum, FILE *stream, const struct description *description, uint64_t total);

/* The frames and stacks so far, without samples: enough to tell the memory that they take. */
const struct profile *folded_sum_stacks(const struct folded_sum *sum);

/* As profile_merge() into *into, which may be NULL, of all that was added, if anything was. The filter's period and
 * conditions are ignored. Call it once, last. */
int folded_sum_finish(struct folded_sum *sum, struct profile **into, const struct profile_filter *filter,
		      struct problem *problem);
