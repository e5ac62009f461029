#include "profile/period.h"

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

static bool can_be_cut(const struct profile *profile)
{
	bool has_times = !profile_sample_count(profile);

	for (size_t i = 0; i < profile_sample_count(profile) && !has_times; i++)
		has_times = profile_samples(profile)[i].second;
	return has_times && !profile_description(profile)->is_level;
}

uint64_t period_second_before(uint64_t time_ns)
{
	return time_ns - time_ns % NS_PER_SECOND;
}

uint64_t period_second_after(uint64_t time_ns)
{
	return period_second_before(time_ns + NS_PER_SECOND - 1);
}

bool period_widen(const struct profile *profile, uint64_t *since_ns, uint64_t *until_ns)
{
	uint64_t start_ns = profile_description(profile)->start_ns, end_ns = profile_description(profile)->end_ns;
	uint64_t from_ns = MAX(*since_ns, start_ns), to_ns = MIN(*until_ns ?: end_ns, end_ns);

	if (from_ns >= to_ns || (from_ns == start_ns && to_ns == end_ns))
		return false;
	if (from_ns > start_ns && end_ns - from_ns < PERIOD_SLACK_NS) {
		*since_ns = end_ns;
		return false;
	}
	if (to_ns < end_ns && to_ns - start_ns < PERIOD_SLACK_NS) {
		*until_ns = start_ns;
		return false;
	}

	bool has_seconds = can_be_cut(profile);
	*since_ns = has_seconds ? MAX(period_second_before(from_ns), start_ns) : start_ns;
	*until_ns = has_seconds ? MIN(period_second_after(to_ns), end_ns) : end_ns;
	return from_ns - *since_ns >= PERIOD_SLACK_NS || *until_ns - to_ns >= PERIOD_SLACK_NS;
}

uint64_t period_default_end(uint64_t since_ns, uint64_t until_ns, uint64_t now_ns)
{
	return !until_ns && since_ns && since_ns < now_ns ? period_second_after(now_ns) : until_ns;
}

void description_clip(struct description *description, uint64_t since_ns, uint64_t until_ns)
{
	if (!description->start_ns || description->end_ns <= description->start_ns)
		return;

	uint64_t length_ns = description->end_ns - description->start_ns;
	uint64_t start_ns = MIN(MAX(description->start_ns, since_ns), description->end_ns);
	uint64_t end_ns = MAX(until_ns ? MIN(description->end_ns, until_ns) : description->end_ns, start_ns);
	description->duration_ns = (unsigned __int128)description->duration_ns * (end_ns - start_ns) / length_ns;
	description->is_excerpt |= end_ns > start_ns && end_ns - start_ns + PERIOD_SLACK_NS < length_ns;
	description->start_ns = start_ns;
	description->end_ns = end_ns;
}
