/* Changes the unit of a profile that holds time in nanoseconds. Any other profile is left as it is. */
#pragma once

#include "profile/profile.h"

/* To microseconds, or to samples of the description's period, if every weight is a whole number of them.
 * Samples say more than time, since they have a known error. */
int profile_restore_unit(struct profile *profile, enum unit coarser_unit);

/* A sum of samples of several rates, to samples at the highest of them. Folded text needs this: it has no place for a
 * unit, and its readers take its counts for samples. */
int profile_use_highest_rate(struct profile *profile);
