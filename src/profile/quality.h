/* The shares of whole stacks and named frames in a part of a profile, by the rules that the daemon applies to a window.
 */
#pragma once

#include "profile/profile.h"

/* Start one zeroed, for one profile. */
struct quality {
	/* What each frame is, once it has been looked at. */
	uint8_t *frame_facts;
	uint64_t weight;
	double whole_weight;
	double named_weight;
};

void quality_release(struct quality *quality);

int quality_add(struct quality *quality, const struct profile *profile, uint32_t stack_id, uint64_t weight);

/* Sets the shares, unless the part is empty, or is the whole profile, whose shares are known already. */
void quality_describe(const struct quality *quality, const struct profile *profile, struct description *description);
