#include "events/runs.h"

#include "base/clock.h"

/* Two samples in a row are common in a thread that waits all the time between them. */
#define MIN_SAMPLES_IN_RUN 3

static uint64_t length_of(const struct event *sample, const struct event_coverage *coverage)
{
	return sample->weight * coverage->sample_period_ns;
}

/* A run that touches an end of the window is taken to go on beyond it, so that it is joined with its other piece. */
static struct event run_of(const struct event *first, const struct event *last, const struct event_coverage *coverage)
{
	struct event run = { .start_ns = first->start_ns - length_of(first, coverage) / 2,
			     .end_ns = last->end_ns + length_of(last, coverage) / 2,
			     .thread = first->thread,
			     .context = first->context,
			     .queued = NO_CONTEXT,
			     .waker = NO_CONTEXT,
			     .type = EVENT_RUN,
			     .flags = EVENT_IS_SAMPLED };

	if (first->start_ns < coverage->start_ns + length_of(first, coverage)) {
		run.start_ns = coverage->start_ns - NS_PER_MS / 10;
		run.flags |= EVENT_BEGAN_EARLIER;
	}
	if (last->end_ns + length_of(last, coverage) > coverage->end_ns) {
		run.end_ns = coverage->end_ns;
		run.flags |= EVENT_IS_UNFINISHED;
	}
	run.wake_ns = run.end_ns;
	return run;
}

static int infer_runs(struct events *events, const struct event_coverage *coverage)
{
	for (size_t first = 0, end = 0, count = events->list.count; first < count; first = end) {
		const struct event *list = events->list.items;
		for (end = first + 1;
		     end < count && list[end].thread == list[first].thread &&
		     list[end].start_ns - list[end - 1].start_ns < length_of(&list[end], coverage) * 3 / 2;)
			end++;
		if (end - first < MIN_SAMPLES_IN_RUN || !events->threads.items[list[first].thread].tid)
			continue;

		struct event run = run_of(&list[first], &list[end - 1], coverage);
		if (ARRAY_PUSH(events->list, run))
			return -ENOMEM;
	}
	return events_finish(events);
}

static bool is_inside(const struct event *event, const struct event *run, const struct event *end)
{
	return event < end && event->thread == run->thread && event->start_ns <= run->end_ns;
}

int events_describe_runs(struct events *events)
{
	const struct event_coverage *coverage = events->coverage.items;
	CLEANUP(free) uint32_t *votes = calloc(events->contexts.count + 1, sizeof(*votes));

	if (!votes || (!(coverage->contents & EVENTS_HAVE_WAITS) && infer_runs(events, coverage)))
		return -ENOMEM;

	const struct event *end = events->list.items + events->list.count;
	ARRAY_FOREACH(run, events->list) {
		uint32_t most = 0;
		if (run->type != EVENT_RUN)
			continue;
		for (const struct event *event = run + 1; is_inside(event, run, end); event++)
			if (event->type == EVENT_SAMPLE && ++votes[event->context] > most) {
				most = votes[event->context];
				run->context = event->context;
			}
		for (const struct event *event = run + 1; is_inside(event, run, end); event++)
			votes[event->context] = 0;
	}
	return 0;
}
