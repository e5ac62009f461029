/* Makes a stored profile ready for a filter that asks about activity. */
#pragma once

#include "analysis/activity/activity.h"
#include "profile/merge.h"

/* True for `activity`, `evidence` and `reason`. */
bool activity_gives_label(const char *key);

/* Whether the filter needs one of those. It may be NULL. */
bool activity_is_selected(const struct profile_filter *filter);

/* Whether a profile of this kind is judged better with CPU samples. */
bool activity_needs_cpu(enum kind kind);

/* Adds the labels if the profile lacks them, and applies the filter's idle_in and busy_in. `cpu` is the CPU profile of
 * the same period, or NULL. Bare folded text whose stacks end in states is taken for ebprofd's microseconds. */
int activity_select(struct profile *profile, struct profile *cpu, const struct profile_filter *filter);
