#include "profile/rescale.h"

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
