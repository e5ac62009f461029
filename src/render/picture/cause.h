/* What a picture colours time by: that a thread ran, was idle, or the reason for which it was stalled. */
#pragma once

#include <jansson.h>

#include "analysis/activity/verdict.h"
#include "profile/labels.h"
#include "render/picture/palette.h"

/* Between the first two stand the values of enum wait_reason. */
enum cause {
	CAUSE_UNKNOWN = REASON_NONE,
	CAUSE_RUNNING = REASON_COUNT,
	CAUSE_IDLE,
	/* Of a frame in which no one cause has nearly all of the time. */
	CAUSE_MIXED,
	CAUSE_COUNT,
};

enum cause cause_of(enum activity activity, enum wait_reason reason);
enum cause cause_of_labels(const struct profile *profile, uint32_t labels);

/* What a legend calls it. */
const char *cause_label(enum cause cause);

/* On a light background. */
struct color cause_color(enum cause cause);

/* All of them, in order; see Cause in web/types.js. NULL when out of memory. */
json_t *cause_describe_all(void);
