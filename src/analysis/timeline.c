#include "analysis/timeline.h"

#include <math.h>

#include "analysis/statistics.h"
#include "base/clock.h"
#include "events/excerpt.h"

#define SECONDS_PER_DAY UINT64_C(86400)
#define MIN_POINTS_FOR_SPIKES 4
/* Makes a median absolute deviation comparable with a standard deviation. */
#define DEVIATIONS_PER_MAD 1.4826
#define SPIKE_DEVIATIONS 4
#define SPIKE_MIN_RATIO 1.5
/* Ten samples on an idle host are not an event. */
#define SPIKE_MIN_SAMPLES 10

uint64_t timeline_choose_step(struct period period, size_t max_points)
{
	static const uint32_t round_seconds[] = { 1,   2,   5,    10,   30,   60,    120,  300,
						  600, 900, 1800, 3600, 7200, 21600, 43200 };
	uint64_t needed_ns = (period.end_ns - period.start_ns) / max_points, day_ns = SECONDS_PER_DAY * NS_PER_SECOND;

	for (size_t i = 0; i < LENGTH(round_seconds); i++)
		if (round_seconds[i] * NS_PER_SECOND >= needed_ns)
			return round_seconds[i] * NS_PER_SECOND;
	return (needed_ns + day_ns - 1) / day_ns * day_ns;
}

int timeline_start(struct timeline *timeline, struct period period, uint64_t step_ns)
{
	uint64_t first_ns = period.start_ns - period.start_ns % step_ns;
	uint64_t count = period.end_ns > period.start_ns ? (period.end_ns - first_ns - 1) / step_ns + 1 : 0;

	*timeline = (struct timeline){ .step_ns = step_ns };
	if (count > TIMELINE_MAX_POINTS)
		return -E2BIG;
	if (ARRAY_RESERVE(timeline->points, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		timeline->points.items[i] = (struct timeline_point){ .start_ns = first_ns + i * step_ns,
								     .end_ns = first_ns + (i + 1) * step_ns };
	timeline->points.count = count;
	return 0;
}

void timeline_release_cleanup(struct timeline *timeline)
{
	free(timeline->points.items);
}

/* A window takes the place of an earlier one. Windows of the same time are of different targets, and add up. */
static void set_level(struct timeline_point *point, struct period window, double weight)
{
	if (window.end_ns + PERIOD_SLACK_NS < point->level_ns)
		return;
	point->weight = weight + (window.start_ns + PERIOD_SLACK_NS < point->level_ns ? point->weight : 0);
	point->level_ns = window.end_ns;
}

static void spread(struct timeline *timeline, struct period period, double weight, bool covers)
{
	if (!timeline->points.count || period.end_ns <= period.start_ns)
		return;

	uint64_t first_ns = timeline->points.items[0].start_ns;
	for (size_t i = (MAX(period.start_ns, first_ns) - first_ns) / timeline->step_ns;
	     i < timeline->points.count && timeline->points.items[i].start_ns < period.end_ns; i++) {
		struct timeline_point *point = &timeline->points.items[i];
		uint64_t overlap_ns = MIN(point->end_ns, period.end_ns) - MAX(point->start_ns, period.start_ns);
		if (timeline->description.is_level)
			set_level(point, period, weight);
		else
			point->weight += weight * ((double)overlap_ns / (double)(period.end_ns - period.start_ns));
		if (covers)
			point->covered_ns = MIN(point->covered_ns + overlap_ns, timeline->step_ns);
	}
}

/* Brings the timeline and a new part to one unit, and gives the part's factor. */
static int admit(struct timeline *timeline, const struct description *part, uint64_t total, double *ret_factor,
		 struct problem *problem)
{
	struct description sum = *part;

	if (timeline->described) {
		int err = description_combine(&timeline->description, (uint64_t)timeline->admitted, part, total, &sum,
					      problem);
		if (err)
			return err;
		double factor = (double)description_factor(&timeline->description, &sum);
		for (size_t i = 0; factor != 1 && i < timeline->points.count; i++)
			timeline->points.items[i].weight *= factor;
		timeline->admitted *= factor;
	}
	timeline->description = sum;
	timeline->described = true;
	*ret_factor = (double)description_factor(part, &sum);
	timeline->admitted = MIN(timeline->admitted + (double)total * *ret_factor, (double)INT64_MAX);
	return 0;
}

int timeline_add_total(struct timeline *timeline, const struct description *description, uint64_t total,
		       struct problem *problem)
{
	double factor = 1;

	int err = admit(timeline, description, total, &factor, problem);
	if (!err)
		spread(timeline, (struct period){ description->start_ns, description->end_ns }, (double)total * factor,
		       true);
	return err;
}

int timeline_add(struct timeline *timeline, const struct profile *profile, struct problem *problem)
{
	const struct description *description = profile_description(profile);
	const struct sample *samples = profile_samples(profile);
	double factor = 1;

	if (description->is_level)
		return timeline_add_total(timeline, description, profile_total(profile), problem);
	int err = admit(timeline, description, profile_total(profile), &factor, problem);
	if (err)
		return err;
	spread(timeline, (struct period){ description->start_ns, description->end_ns }, 0, true);
	for (size_t i = 0; i < profile_sample_count(profile); i++)
		spread(timeline, sample_period(description, &samples[i]), (double)samples[i].weight * factor, false);
	return 0;
}

struct timed_window {
	struct timeline *timeline;
	struct period range;
	double factor;
};

static void add_timed_weight(struct period period, double weight, void *context)
{
	const struct timed_window *window = context;
	struct period inside = { MAX(period.start_ns, window->range.start_ns),
				 MIN(period.end_ns, window->range.end_ns) };

	if (inside.end_ns > inside.start_ns)
		spread(window->timeline, inside,
		       weight * window->factor * (double)(inside.end_ns - inside.start_ns) /
			       (double)(period.end_ns - period.start_ns),
		       false);
}

int timeline_add_timed(struct timeline *timeline, const struct profile *profile, const struct events *events,
		       struct period range, struct problem *problem)
{
	struct description description = *profile_description(profile);
	struct timed_window window = { .timeline = timeline };

	description_clip(&description, range.start_ns, range.end_ns);
	window.range = (struct period){ description.start_ns, description.end_ns };

	/* The first visit only finds out whether the events will do. */
	int err = excerpt_visit(profile, events, NULL, NULL)
			  ?: admit(timeline, &description, profile_total(profile), &window.factor, problem);
	if (err)
		return err;
	spread(timeline, window.range, 0, true);
	return excerpt_visit(profile, events, add_timed_weight, &window);
}

double timeline_rate(const struct timeline_point *point)
{
	if (point->level_ns)
		return point->weight;
	return point->covered_ns ? point->weight * (double)NS_PER_SECOND / (double)point->covered_ns : 0;
}

static void trim_gaps(struct timeline *timeline)
{
	size_t kept = 0;

	ARRAY_FOREACH(point, timeline->points)
		if (kept || point->covered_ns)
			timeline->points.items[kept++] = *point;
	while (kept && !timeline->points.items[kept - 1].covered_ns)
		kept--;
	timeline->points.count = kept;
}

static bool is_spike(const struct timeline *timeline, const struct timeline_point *point, double deviation)
{
	double usual = timeline->usual_rate, rate = timeline_rate(point);
	double expected = usual * (double)point->covered_ns / (double)NS_PER_SECOND;

	if (description_counts_samples(&timeline->description) &&
	    point->weight - expected < MAX(SPIKE_DEVIATIONS * sqrt(expected), SPIKE_MIN_SAMPLES))
		return false;
	return rate > usual * SPIKE_MIN_RATIO && rate > usual + SPIKE_DEVIATIONS * deviation;
}

int timeline_finish(struct timeline *timeline)
{
	CLEANUP(free) double *values = calloc(timeline->points.count + 1, sizeof(*values));
	size_t count = 0;

	if (!values)
		return -ENOMEM;
	trim_gaps(timeline);
	ARRAY_FOREACH(point, timeline->points)
		if (point->covered_ns)
			values[count++] = timeline_rate(point);
	/* Medians, so that the spikes do not raise the bar that they must clear. */
	timeline->usual_rate = statistics_median(values, count);
	for (size_t i = 0; i < count; i++)
		values[i] = fabs(values[i] - timeline->usual_rate);
	double deviation = DEVIATIONS_PER_MAD * statistics_median(values, count);

	ARRAY_FOREACH(point, timeline->points)
		point->spike = !timeline->description.is_level && count >= MIN_POINTS_FOR_SPIKES &&
			       is_spike(timeline, point, deviation);
	return 0;
}
