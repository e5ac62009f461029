/* When a sample's weight fell. Times are Unix nanoseconds; a since_ns or until_ns of 0 leaves that end open. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* A window's name gives its start only to a millisecond, so a time this near to a window's edge means that edge. */
#define PERIOD_SLACK_NS NS_PER_MS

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

/* The nearest whole second, which may be the time itself. */
uint64_t period_second_before(uint64_t time_ns);
uint64_t period_second_after(uint64_t time_ns);

/* Moves the ends of a range outwards, to where the profile can be cut without guessing: to whole seconds, or to its own
 * ends if it is a level or its samples have no times. Returns whether that took in more of it. */
bool period_widen(const struct profile *profile, uint64_t *since_ns, uint64_t *until_ns);

/* The end of a range that began in the past and was given none: now, so that windows with a wrong date stay out. */
uint64_t period_default_end(uint64_t since_ns, uint64_t until_ns, uint64_t now_ns);

void description_clip(struct description *description, uint64_t since_ns, uint64_t until_ns);
