#include "profile/levels.h"

#include <string.h>

#include "profile/merge.h"

void levels_release_cleanup(struct levels *levels)
{
	ARRAY_FOREACH(profile, levels->profiles)
		profile_free(*profile);
	free(levels->profiles.items);
}

/* Two recordings that ran at the same time are of two targets, even if those have the same command. */
static bool are_of_one_target(const struct description *one, const struct description *other)
{
	return one->start_ns && other->start_ns && one->host[0] && strcmp(one->host, other->host) == 0 &&
	       strcmp(one->target_type, other->target_type) == 0 && strcmp(one->target, other->target) == 0 &&
	       MIN(one->end_ns, other->end_ns) <= MAX(one->start_ns, other->start_ns) + PERIOD_SLACK_NS;
}

static uint64_t first_time_ns(const struct profile *profile)
{
	return profile_description(profile)->growth_since_ns ?: profile_description(profile)->end_ns;
}

/* Measures the growth from the earliest level that either knows of. */
static void extend_growth(struct profile *later, const struct profile *earlier)
{
	struct description *description = profile_edit_description(later);

	if (first_time_ns(earlier) >= first_time_ns(later))
		return;
	description->growth =
		(double)profile_total(later) - (double)profile_total(earlier) + profile_description(earlier)->growth;
	description->growth_since_ns = first_time_ns(earlier);
}

int levels_add(struct levels *levels, struct profile *profile)
{
	CLEANUP(profile_free) struct profile *other = profile;

	ARRAY_FOREACH(kept, levels->profiles) {
		const struct description *old = profile_description(*kept), *new = profile_description(other);
		if (!are_of_one_target(old, new))
			continue;
		/* One with no duration lay outside the period that was asked for. */
		if (new->duration_ns && (!old->duration_ns || new->end_ns > old->end_ns))
			other = TAKE_OR(*kept, profile);
		if (profile_description(other)->duration_ns)
			extend_growth(*kept, other);
		return 0;
	}
	return ARRAY_PUSH(levels->profiles, TAKE(other));
}

int levels_finish(struct levels *levels, struct profile **into, struct problem *problem)
{
	int err = 0;

	ARRAY_FOREACH(profile, levels->profiles)
		err = err ?: profile_absorb(into, TAKE(*profile), NULL, problem);
	return err;
}
