/* When a sample's weight fell. Times are Unix nanoseconds; a since_ns or until_ns of 0 leaves that end open. */
#pragma once

#include "profile/profile.h"

struct period {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* The whole profile's, for a sample without a time. Empty if that is not known either. */
struct period sample_period(const struct description *description, const struct sample *sample);

/* The overlapping share of the weight. Adjoining ranges add up exactly. */
uint64_t sample_weight_between(const struct description *description, const struct sample *sample, uint64_t since_ns,
			       uint64_t until_ns);
/* Likewise for the number of waits. */
uint64_t sample_waits_between(const struct description *description, const struct sample *sample, uint64_t since_ns,
			      uint64_t until_ns);

void description_clip(struct description *description, uint64_t since_ns, uint64_t until_ns);
