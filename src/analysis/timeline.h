/* Weight over time, in equal steps, with the steps that stand out marked. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "events/events.h"
#include "profile/period.h"

#define TIMELINE_MAX_POINTS 1000000

struct timeline_point {
	uint64_t start_ns;
	uint64_t end_ns;
	/* How much of the step was recorded. 0 is a gap, which is not the same as a weight of 0. */
	uint64_t covered_ns;
	/* Of a level: that of the last window in the step, which ended at level_ns. */
	double weight;
	uint64_t level_ns;
	bool spike;
};

/* A zeroed one may be released. */
struct timeline {
	/* Of all that was added; the weights are in its unit. */
	struct description description;
	uint64_t step_ns;
	ARRAY(struct timeline_point) points;
	/* The median of timeline_rate(), after timeline_finish(). */
	double usual_rate;
	bool described;
	/* The weight so far, by which the parts' shares of whole stacks and named frames are averaged. */
	double admitted;
};

/* The shortest round step, from a second up, that covers the period in at most so many points. */
uint64_t timeline_choose_step(struct period period, size_t max_points);

/* Steps start on multiples of step_ns. -E2BIG past TIMELINE_MAX_POINTS. */
int timeline_start(struct timeline *timeline, struct period period, uint64_t step_ns);
void timeline_release_cleanup(struct timeline *timeline);

/* Adds a window, or any profile with times; the description says what it covers. -EINVAL for another unit. */
int timeline_add(struct timeline *timeline, const struct profile *profile, struct problem *problem);

/* Adds what lies in a range of a whole window, timed by its events, as steps that are not whole seconds need.
 * -ENODATA, and no change, if the events do not account for the profile. */
int timeline_add_timed(struct timeline *timeline, const struct profile *profile, const struct events *events,
		       struct period range, struct problem *problem);

/* Adds a window by its total alone, spread evenly: exact if it lies within one step, and no profile is read. */
int timeline_add_total(struct timeline *timeline, const struct description *description, uint64_t total,
		       struct problem *problem);

/* Drops the gaps at both ends and marks the spikes. */
int timeline_finish(struct timeline *timeline);

/* Weight per second recorded, so that a step that is only partly covered is comparable. A level stays as it is. */
double timeline_rate(const struct timeline_point *point);

/* Bars for a terminal, then the options that select each spike. */
void timeline_write_text(const struct timeline *timeline, FILE *stream);
