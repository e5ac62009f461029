#include "profile/period.h"

#include "base/clock.h"
#include "base/table.h"

struct period sample_period(const struct description *description, const struct sample *sample)
{
	struct period whole = { description->start_ns, description->end_ns };
	if (!sample->second)
		return whole;

	struct period seconds = { sample->second * NS_PER_SECOND,
				  ((uint64_t)sample->second + sample->span) * NS_PER_SECOND };
	/* A window's first and last second are usually only partly its own. */
	struct period inside = { MAX(seconds.start_ns, whole.start_ns), MIN(seconds.end_ns, whole.end_ns) };
	return inside.start_ns < inside.end_ns ? inside : seconds;
}

static uint64_t share_between(const struct description *description, const struct sample *sample, uint64_t whole,
			      uint64_t since_ns, uint64_t until_ns)
{
	struct period period = sample_period(description, sample);
	if (period.end_ns <= period.start_ns)
		return whole;

	uint64_t from_ns = MAX(since_ns, period.start_ns);
	uint64_t to_ns = until_ns ? MIN(until_ns, period.end_ns) : period.end_ns;
	uint64_t length_ns = period.end_ns - period.start_ns;
	if (from_ns >= to_ns)
		return 0;
	if (to_ns - from_ns == length_ns)
		return whole;

	/* Plain rounding would send every sample of weight 1 to the same side of a cut. */
	uint64_t dither = hash_bytes(sample, offsetof(struct sample, waits)) % length_ns;
	unsigned __int128 weight = whole;
	return (weight * (to_ns - period.start_ns) + dither) / length_ns -
	       (weight * (from_ns - period.start_ns) + dither) / length_ns;
}

uint64_t sample_weight_between(const struct description *description, const struct sample *sample, uint64_t since_ns,
			       uint64_t until_ns)
{
	return share_between(description, sample, sample->weight, since_ns, until_ns);
}

uint64_t sample_waits_between(const struct description *description, const struct sample *sample, uint64_t since_ns,
			      uint64_t until_ns)
{
	return sample->waits ? share_between(description, sample, sample->waits, since_ns, until_ns) : 0;
}

void description_clip(struct description *description, uint64_t since_ns, uint64_t until_ns)
{
	if (!description->start_ns || description->end_ns <= description->start_ns)
		return;

	uint64_t length_ns = description->end_ns - description->start_ns;
	uint64_t start_ns = MIN(MAX(description->start_ns, since_ns), description->end_ns);
	uint64_t end_ns = MAX(until_ns ? MIN(description->end_ns, until_ns) : description->end_ns, start_ns);
	description->duration_ns = (unsigned __int128)description->duration_ns * (end_ns - start_ns) / length_ns;
	description->start_ns = start_ns;
	description->end_ns = end_ns;
}
