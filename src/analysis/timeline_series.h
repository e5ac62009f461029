/* How the weight of each step of a timeline divides among services, or among the values of one label. */
#pragma once

#include "analysis/service.h"
#include "analysis/timeline.h"

/* Stands for service_of() in place of a label's name. */
#define SERIES_BY_SERVICE "service"

struct timeline_layer {
	/* NULL for the rest: what has no such label, and all that was not chosen. */
	const char *name;
	/* What chooses its samples. */
	struct label labels[SERVICE_MAX_LABELS];
	size_t label_count;
	/* By step. */
	float *weights;
	double peak;
	double total;
};

struct timeline_series {
	const char *key;
	uint64_t start_ns;
	uint64_t step_ns;
	size_t step_count;
	/* The first is the rest. */
	ARRAY(struct timeline_layer) all;
	struct intern names;
	struct intern texts;
};

/* For a timeline that was just started. `key` must outlive the result; release that in any case. */
int timeline_series_start(struct timeline_series *series, const struct timeline *timeline, const char *key);
void timeline_series_release_cleanup(struct timeline_series *series);

/* Give it each profile that the timeline gets. */
int timeline_series_add(struct timeline_series *series, const struct profile *profile);

/* Keeps those with the highest peaks, so that the owner of a short spike stays, and sorts them by their totals. */
void timeline_series_keep(struct timeline_series *series, size_t count);

/* One's part of the weight in the step that holds this time, from 0 to 1. */
double timeline_series_share(const struct timeline_series *series, const struct timeline_layer *one, uint64_t time_ns);
