/* Puts together profiles of a level, such as the memory in use. A later one takes the place of an earlier one of the
 * same target, and only those of different targets add up. A zeroed one is empty. */
#pragma once

#include "profile/profile.h"

struct levels {
	/* The latest of each target. */
	ARRAY(struct profile *) profiles;
};

void levels_release_cleanup(struct levels *levels);

/* In any order. It takes over the profile, whatever happens. */
int levels_add(struct levels *levels, struct profile *profile);

/* Adds their sum to *into, which may be NULL, as profile_absorb() does. Call it once, last. */
int levels_finish(struct levels *levels, struct profile **into, struct problem *problem);
