#include "profile/rescale.h"

#include "base/clock.h"

int profile_restore_unit(struct profile *profile, enum unit coarser_unit)
{
	struct description *description = profile_edit_description(profile), coarser = *description;
	const struct sample *samples = profile_samples(profile);

	coarser.unit = coarser_unit;
	uint64_t unit_ns = (uint64_t)description_ns_per_weight(&coarser);
	if (description->unit != UNIT_NANOSECONDS || !unit_ns)
		return 0;
	for (size_t i = 0; i < profile_sample_count(profile); i++)
		if (samples[i].weight % unit_ns)
			return 0;
	*description = coarser;
	return profile_scale(profile, 1.0L / unit_ns);
}

int profile_use_highest_rate(struct profile *profile)
{
	struct description *description = profile_edit_description(profile);

	if (description->unit != UNIT_NANOSECONDS || !description->shortest_period_ns)
		return 0;
	description->unit = UNIT_SAMPLES;
	description->period_ns = TAKE_OR(description->shortest_period_ns, 0);
	description->rate_hz = (NS_PER_SECOND + description->period_ns / 2) / description->period_ns;
	return profile_scale(profile, 1.0L / description->period_ns);
}
