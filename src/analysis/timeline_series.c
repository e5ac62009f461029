#include "analysis/timeline_series.h"

#include <string.h>

#include "profile/grouping.h"

/* Bounds the memory. Later ones count as the rest. */
#define MAX_LAYERS 2000
#define REST 0
#define NOT_YET UINT32_MAX

static int add_layer(struct timeline_series *series, const char *name, const struct service *service)
{
	struct timeline_layer layer = { .name = name, .label_count = service->label_count };

	for (size_t i = 0; i < service->label_count; i++) {
		layer.labels[i] = (struct label){ service->labels[i].key,
						  intern_string(&series->texts, service->labels[i].value) };
		if (!layer.labels[i].value)
			return -ENOMEM;
	}
	if (ARRAY_RESERVE(series->all, 1))
		return -ENOMEM;
	layer.weights = calloc(series->step_count + 1, sizeof(*layer.weights));
	return layer.weights ? ARRAY_PUSH(series->all, layer) : -ENOMEM;
}

int timeline_series_start(struct timeline_series *series, const struct timeline *timeline, const char *key)
{
	*series = (struct timeline_series){
		.key = key,
		.start_ns = timeline->points.count ? timeline->points.items[0].start_ns : 0,
		.step_ns = timeline->step_ns,
		.step_count = timeline->points.count,
	};
	return intern_string(&series->names, "") ? add_layer(series, NULL, &(struct service){ 0 }) : -ENOMEM;
}

void timeline_series_release_cleanup(struct timeline_series *series)
{
	ARRAY_FOREACH(layer, series->all)
		free(layer->weights);
	free(series->all.items);
	intern_release(&series->names);
	intern_release(&series->texts);
}

static struct service owner_of(const struct timeline_series *series, const struct profile *profile, uint32_t labels)
{
	if (strcmp(series->key, SERIES_BY_SERVICE) == 0)
		return service_of(profile, labels);

	const char *value = grouping_label(profile, labels, series->key);
	struct service owner = { .labels = { { series->key, value } }, .label_count = 1 };
	snprintf(owner.name, sizeof(owner.name), "%s", value ?: "");
	return owner;
}

static int find_layer(struct timeline_series *series, const struct profile *profile, uint32_t labels, uint32_t *ret)
{
	struct service owner = owner_of(series, profile, labels);

	if (intern_find(&series->names, owner.name, strlen(owner.name), ret))
		return 0;
	*ret = REST;
	if (series->all.count == MAX_LAYERS)
		return 0;
	return intern_add(&series->names, owner.name, strlen(owner.name), ret)
		       ?: add_layer(series, intern_get(&series->names, *ret), &owner);
}

static void spread(const struct timeline_series *series, float *weights, struct period period, double weight)
{
	for (size_t i = (MAX(period.start_ns, series->start_ns) - series->start_ns) / series->step_ns;
	     i < series->step_count && series->start_ns + i * series->step_ns < period.end_ns; i++) {
		uint64_t start_ns = series->start_ns + i * series->step_ns;
		uint64_t overlap_ns = MIN(start_ns + series->step_ns, period.end_ns) - MAX(start_ns, period.start_ns);
		weights[i] += (float)(weight * (double)overlap_ns / (double)(period.end_ns - period.start_ns));
	}
}

int timeline_series_add(struct timeline_series *series, const struct profile *profile)
{
	const struct description *description = profile_description(profile);
	const struct sample *samples = profile_samples(profile);
	size_t size = profile_label_set_count(profile) * sizeof(uint32_t);
	CLEANUP(free) uint32_t *layer_of = malloc(size);
	/* Windows may have been sampled at different rates. */
	double factor = description_ns_per_weight(description) ?: 1;

	if (!layer_of)
		return -ENOMEM;
	memset(layer_of, UINT8_MAX, size);
	for (const struct sample *sample = samples; sample < samples + profile_sample_count(profile); sample++) {
		struct period period = description->is_level
					       ? (struct period){ description->start_ns, description->end_ns }
					       : sample_period(description, sample);
		uint32_t *layer = &layer_of[sample->labels];

		if (*layer == NOT_YET && find_layer(series, profile, sample->labels, layer))
			return -ENOMEM;
		if (period.start_ns < period.end_ns)
			spread(series, series->all.items[*layer].weights, period, (double)sample->weight * factor);
	}
	return 0;
}

static int compare_peaks(const void *left, const void *right)
{
	double one = ((const struct timeline_layer *)left)->peak, other = ((const struct timeline_layer *)right)->peak;
	return (one < other) - (one > other);
}

static int compare_totals(const void *left, const void *right)
{
	const struct timeline_layer *one = left, *other = right;
	return (one->total < other->total) - (one->total > other->total) ?: strcmp(one->name, other->name);
}

void timeline_series_keep(struct timeline_series *series, size_t count)
{
	struct timeline_layer *layers = series->all.items;

	ARRAY_FOREACH(layer, series->all) {
		for (size_t i = 0; i < series->step_count; i++) {
			layer->peak = MAX(layer->peak, (double)layer->weights[i]);
			layer->total += layer->weights[i];
		}
	}
	qsort(layers + 1, series->all.count - 1, sizeof(*layers), compare_peaks);
	while (series->all.count > count + 1) {
		struct timeline_layer *last = &layers[--series->all.count];
		for (size_t i = 0; i < series->step_count; i++)
			layers[REST].weights[i] += last->weights[i];
		layers[REST].total += last->total;
		free(last->weights);
	}
	qsort(layers + 1, series->all.count - 1, sizeof(*layers), compare_totals);
}

double timeline_series_share(const struct timeline_series *series, const struct timeline_layer *one, uint64_t time_ns)
{
	size_t step = MIN((time_ns - series->start_ns) / series->step_ns, series->step_count);
	double sum = 0;

	ARRAY_FOREACH(layer, series->all)
		sum += layer->weights[step];
	return sum > 0 ? one->weights[step] / sum : 0;
}
