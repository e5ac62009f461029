#include "analysis/events/fewer.h"

#include <math.h>

#include "base/clock.h"

#define FIRST_STEP_NS (NS_PER_MS / 8)
/* A weight in microseconds must fit 32 bits. */
#define LAST_STEP_NS (1000 * NS_PER_SECOND)

/* The time that it stands for. Infinite for what must stay: another window may hold the rest of it. */
static double weight_ns(const struct events *events, const struct event *event)
{
	if (event->type == EVENT_SAMPLE) {
		const struct event_coverage *coverage = events_coverage_at(events, event->start_ns);
		return (double)event->weight * (double)MAX(coverage ? coverage->sample_period_ns : 0, FIRST_STEP_NS);
	}
	if (event->flags & EVENT_IS_UNFINISHED)
		return INFINITY;
	if (event->type == EVENT_WAIT && (event->flags & EVENT_IS_SAMPLED))
		return ((double)event->weight + event->queued_weight) * NS_PER_US;
	return (double)(event->end_ns - event->start_ns);
}

static double count_kept(const struct events *events, uint64_t step_ns)
{
	double count = 0;

	ARRAY_FOREACH(event, events->list)
		count += MIN(1, weight_ns(events, event) / (double)step_ns);
	return count;
}

/* From 0 to 1. The same events give the same picture. */
static double draw_lot(const struct event *event, uint64_t step_ns)
{
	uint64_t seeds[] = { event->start_ns, event->thread, step_ns };
	return (double)hash_bytes(seeds, sizeof(seeds)) / (double)UINT64_MAX;
}

static bool survives(const struct events *events, struct event *event, uint64_t step_ns)
{
	double factor = (double)step_ns / weight_ns(events, event);

	if (factor <= 1)
		return true;
	if (event->type == EVENT_SAMPLE)
		factor = ceil(factor);
	/* The time of a run is also in its samples. */
	if (event->type == EVENT_RUN || isinf(factor) || draw_lot(event, step_ns) * factor >= 1)
		return false;

	bool is_exact = event->type == EVENT_WAIT && !(event->flags & EVENT_IS_SAMPLED);
	double weight = is_exact ? (double)(event->wake_ns - event->start_ns) / NS_PER_US : event->weight;
	double queued = is_exact ? (double)(event->end_ns - event->wake_ns) / NS_PER_US : event->queued_weight;

	event->weight = (uint32_t)MIN(round(weight * factor), (double)UINT32_MAX);
	event->queued_weight = (uint32_t)MIN(round(queued * factor), (double)UINT32_MAX);
	event->flags |= is_exact ? EVENT_IS_SAMPLED : 0;
	return true;
}

int event_limit_finish(struct event_limit *limit, struct events *events)
{
	size_t kept = 0;

	if (events->list.count <= limit->count && !limit->step_ns)
		return 0;
	limit->step_ns = limit->step_ns ?: FIRST_STEP_NS;
	while (limit->step_ns < LAST_STEP_NS && count_kept(events, limit->step_ns) > (double)limit->count)
		limit->step_ns *= 2;

	ARRAY_FOREACH(event, events->list)
		if (survives(events, event, limit->step_ns))
			events->list.items[kept++] = *event;
	events->list.count = kept;
	return events_finish(events);
}

int event_limit_hold(struct events *events, void *context, UNUSED struct problem *problem)
{
	struct event_limit *limit = context;

	if (events->list.count <= 2 * limit->count)
		return 0;
	return events_finish(events) ?: event_limit_finish(limit, events);
}
