/* Names native frames after they were recorded, by their build IDs, and adds their inlines and lines. */
#pragma once

#include "base/log.h"
#include "profile/profile.h"

struct naming;

/* The directories hold debug files. With `only_unnamed` it leaves named frames alone, and says
 * nothing of the files that it cannot find. Logs what is wrong. */
int naming_new(const char *const *directories, size_t count, bool only_unnamed, struct naming **ret);
void naming_free(struct naming *naming);
DEFINE_CLEANUP(struct naming *, naming_free)

/* Replaces the profile. Files stay open for the next one, and each is reported once. */
int naming_apply(struct naming *naming, struct profile **profile, struct problem *problem);

/* Logs how many addresses got a name. */
void naming_report(const struct naming *naming);
