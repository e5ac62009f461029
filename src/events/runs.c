#include "events/runs.h"

#include "base/clock.h"

/* Two samples in a row are common in a thread that waits all the time between them. */
#define MIN_SAMPLES_IN_RUN 3
#define NO_FRAME UINT32_MAX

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

typedef ARRAY(uint32_t) context_list;

static void context_list_release_cleanup(context_list *list)
{
	free(list->items);
}

static uint32_t frame_at(const struct events *events, uint32_t context, size_t depth)
{
	struct stack stack = events_stack(events, context);
	return depth < stack.depth ? stack.frames[depth] : NO_FRAME;
}

/* Keeps the samples that have one frame at that depth, if more than `least` do; else changes nothing. Only a frame of
 * the majority can pass, which Boyer and Moore's vote finds without a table. */
static bool narrow(const struct events *events, context_list *samples, size_t depth, size_t least)
{
	uint32_t leader = NO_FRAME;
	size_t lead = 0, count = 0;

	ARRAY_FOREACH(context, *samples) {
		uint32_t frame = frame_at(events, *context, depth);
		leader = lead ? leader : frame;
		lead = frame == leader ? lead + 1 : lead - 1;
	}
	ARRAY_FOREACH(context, *samples)
		count += frame_at(events, *context, depth) == leader;
	if (leader == NO_FRAME || count <= least)
		return false;

	count = 0;
	ARRAY_FOREACH(context, *samples)
		if (frame_at(events, *context, depth) == leader)
			samples->items[count++] = *context;
	samples->count = count;
	return true;
}

/* The calls that more than half of the samples share. Their last one is what kept the thread busy, however its time was
 * spread over its callees. */
static int describe_run(struct events *events, struct event *run, context_list *samples)
{
	size_t depth = 0, least = samples->count / 2;

	while (narrow(events, samples, depth, least))
		depth++;

	struct event_context context = events->contexts.items[samples->items[samples->count - 1]];
	struct stack stack = profile_stack(events->profile, context.stack);
	return profile_add_stack(events->profile, stack.frames, depth ?: stack.depth, &context.stack)
		       ?: events_add_context(events, context, &run->context);
}

int events_describe_runs(struct events *events)
{
	const struct event_coverage *coverage = events->coverage.items;
	CLEANUP(context_list_release) context_list samples = { 0 };

	if (!(coverage->contents & EVENTS_HAVE_WAITS) && infer_runs(events, coverage))
		return -ENOMEM;

	const struct event *end = events->list.items + events->list.count;
	ARRAY_FOREACH(run, events->list) {
		samples.count = 0;
		for (const struct event *event = run + 1; run->type == EVENT_RUN && is_inside(event, run, end); event++)
			if (event->type == EVENT_SAMPLE && ARRAY_PUSH(samples, event->context))
				return -ENOMEM;
		if (samples.count && describe_run(events, run, &samples))
			return -ENOMEM;
	}
	return 0;
}
