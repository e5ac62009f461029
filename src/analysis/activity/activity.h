/* Gives samples their `activity` and `evidence` labels, and a `reason` if they were recorded without one.
 * A wait is judged by its reason, else by well-known frames, else by the shape of its thread's call tree. */
#pragma once

#include <regex.h>

#include "analysis/activity/verdict.h"
#include "profile/profile.h"

/* What earlier windows showed. It takes at most about a megabyte. */
struct activity_memory;

int activity_memory_new(struct activity_memory **ret);
void activity_memory_free(struct activity_memory *memory);

/* Whether profiles of this kind get the labels. */
bool activity_applies(enum kind kind);

/* Whether a profile of such a kind has samples that still lack them. */
bool activity_is_missing(const struct profile *profile);

/* Labels the profiles of one window, which are given by kind; any may be NULL. `running` is the time on a CPU that
 * comes with --offcpu alone. It and `memory` may be NULL too. Samples that have an activity keep it. */
int activity_label(struct profile *const profiles[KIND_COUNT], struct profile *running, struct activity_memory *memory);

/* Overrules the verdict of waits with a matching frame. If both match, the inner frame wins. Either may be NULL. */
int activity_overrule(struct profile *profile, const regex_t *idle_in, const regex_t *busy_in);
