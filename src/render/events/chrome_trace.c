#include "render/events/chrome_trace.h"

#include <inttypes.h>

#include "analysis/events/stalls.h"
#include "base/clock.h"
#include "base/json.h"
#include "render/events/words.h"

/* Beside the numbers of frames. */
#define UNSAMPLED UINT32_MAX
#define UNSAMPLED_NAME "[unsampled]"

struct slice {
	uint64_t start_us;
	uint64_t end_us;
	uint32_t frame;
	/* Set for the innermost slice of a wait. */
	uint32_t context;
	const struct event *wait;
};

struct tracer {
	const struct events *events;
	const struct chrome_trace_options *options;
	FILE *stream;
	/* Times in the file count from here, as a double would round Unix microseconds with a fraction. */
	uint64_t origin_us;
	/* By frame, as JSON text. */
	char **names;
	struct sites sites;
	uint64_t flows;
	int error;

	const struct event_thread *thread;
	bool is_kernel_thread;
	/* Callers come before their callees, which is the order that importers need for slices of equal times. */
	ARRAY(struct slice) slices;
	/* The indices of the slices that reach to drawn_us, the root first. */
	ARRAY(size_t) open;
	uint64_t drawn_us;
};

static void tracer_release_cleanup(struct tracer *tracer)
{
	for (size_t i = 0; tracer->names && i < profile_frame_count(tracer->events->profile); i++)
		free(tracer->names[i]);
	free(tracer->names);
	sites_release_cleanup(&tracer->sites);
	free(tracer->slices.items);
	free(tracer->open.items);
}

/* Takes the value over. */
static void write_json(struct tracer *tracer, const char *before, json_t *value)
{
	fputs(before, tracer->stream);
	if (!value)
		tracer->error = -ENOMEM;
	else
		json_dumpf(value, tracer->stream, JSON_COMPACT);
	json_decref(value);
}

static const char *name_of(struct tracer *tracer, uint32_t id)
{
	if (id == UNSAMPLED)
		return "\"" UNSAMPLED_NAME "\"";
	if (!tracer->names[id]) {
		struct frame frame = profile_frame(tracer->events->profile, id);
		CLEANUP(json_decref) json_t *name = json_sprintf("%s%s", frame.name, frame_suffix(frame.type));
		tracer->names[id] = json_dumps(name, JSON_ENCODE_ANY);
	}
	if (!tracer->names[id])
		tracer->error = -ENOMEM;
	return tracer->names[id] ?: "null";
}

static void begin_event(struct tracer *tracer, const struct event_thread *thread, char phase, uint64_t time_us)
{
	fprintf(tracer->stream, ",\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64, phase,
		thread->pid, thread->tid, time_us - tracer->origin_us);
}

static json_t *wait_json(struct tracer *tracer, const struct slice *slice)
{
	const struct events *events = tracer->events;
	const struct event *wait = slice->wait;
	bool is_queued = slice->context == wait->queued;
	uint32_t waker = is_queued ? NO_CONTEXT : wait->waker;

	return json_pack("{ss* ss* ss* ss* ss* so*}", "activity",
			 events_label(events, slice->context, label_names[LABEL_ACTIVITY]), "reason",
			 events_label(events, slice->context, label_names[LABEL_REASON]), "object",
			 events_label(events, slice->context, label_names[LABEL_OBJECT]), "waker",
			 events_label(events, waker, label_names[LABEL_THREAD]), "waker_site",
			 events_site(events, &tracer->sites, waker), "stands_for_us",
			 wait->flags & EVENT_IS_SAMPLED ? json_integer(is_queued ? wait->queued_weight : wait->weight)
							: NULL);
}

static void flush_slices(struct tracer *tracer)
{
	ARRAY_FOREACH(slice, tracer->slices) {
		begin_event(tracer, tracer->thread, 'X', slice->start_us);
		fprintf(tracer->stream, ",\"dur\":%" PRIu64 ",\"cat\":\"%s\",\"name\":%s",
			slice->end_us - slice->start_us, slice->wait ? "wait" : "stack", name_of(tracer, slice->frame));
		if (slice->wait)
			write_json(tracer, ",\"args\":", wait_json(tracer, slice));
		fputc('}', tracer->stream);
	}
	tracer->slices.count = tracer->open.count = 0;
}

/* Draws what of this time is in the range and not drawn yet. `wait` is NULL for time on a CPU. */
static void draw(struct tracer *tracer, uint64_t from_ns, uint64_t to_ns, uint32_t context, const struct event *wait)
{
	static const uint32_t unsampled = UNSAMPLED;
	const struct chrome_trace_options *options = tracer->options;
	uint64_t start_us = MAX(MAX(from_ns, options->since_ns) / NS_PER_US, tracer->drawn_us);
	uint64_t end_us = MIN(to_ns, options->until_ns ?: UINT64_MAX) / NS_PER_US;
	struct stack stack = events_stack(tracer->events, context);
	size_t shared = 0;

	if (end_us <= start_us)
		return;
	if (!stack.depth)
		stack = (struct stack){ &unsampled, 1 };
	for (; start_us == tracer->drawn_us && shared < MIN(tracer->open.count, stack.depth - !!wait); shared++) {
		struct slice *slice = &tracer->slices.items[tracer->open.items[shared]];
		if (slice->frame != stack.frames[shared] || slice->wait)
			break;
		slice->end_us = end_us;
	}
	if (!shared)
		flush_slices(tracer);
	tracer->open.count = shared;
	tracer->drawn_us = end_us;
	for (size_t i = shared; i < stack.depth; i++) {
		struct slice slice = { start_us, end_us, stack.frames[i], context, i + 1 == stack.depth ? wait : NULL };
		if (ARRAY_PUSH(tracer->open, tracer->slices.count) || ARRAY_PUSH(tracer->slices, slice)) {
			tracer->error = -ENOMEM;
			tracer->open.count = 0;
			return;
		}
	}
}

/* A thread that the filter left out does not come back as a waker. */
static bool is_shown(const struct tracer *tracer, const struct event_thread *thread)
{
	return thread->count || (thread->tid && tracer->options->has_whole_lives);
}

/* A flow must start inside a slice, and the waker may have none then. */
static void write_flow(struct tracer *tracer, const struct event *event)
{
	const struct events *events = tracer->events;
	const struct chrome_trace_options *options = tracer->options;
	const char *name = event->type == EVENT_BIRTH ? "fork" : "wake-up";
	uint64_t time_us = event->wake_ns / NS_PER_US;

	if (event->waker == NO_CONTEXT || event->wake_ns < options->since_ns || time_us < tracer->origin_us ||
	    (options->until_ns && event->wake_ns >= options->until_ns))
		return;
	const struct event_thread *waker = &events->threads.items[events->contexts.items[event->waker].thread];
	if (!is_shown(tracer, waker))
		return;

	tracer->flows++;
	begin_event(tracer, waker, 'X', time_us);
	fprintf(tracer->stream, ",\"dur\":0,\"cat\":\"waker\",\"name\":\"[%s]\"}", name);
	begin_event(tracer, waker, 's', time_us);
	fprintf(tracer->stream, ",\"cat\":\"waker\",\"name\":\"%s\",\"id\":%" PRIu64 "}", name, tracer->flows);
	begin_event(tracer, tracer->thread, 'f', time_us);
	fprintf(tracer->stream, ",\"bp\":\"e\",\"cat\":\"waker\",\"name\":\"%s\",\"id\":%" PRIu64 "}", name,
		tracer->flows);
}

static bool knows_all_waits(const struct tracer *tracer, const struct event_coverage *coverage)
{
	return tracer->options->is_complete && !tracer->is_kernel_thread && event_coverage_has_all_waits(coverage);
}

/* Gives the thread's time between two instants to a sample, or to none; but only where it is known to have run. */
static void draw_running(struct tracer *tracer, uint64_t from_ns, uint64_t to_ns, uint32_t context)
{
	const struct event_coverage *coverage = events_coverage_at(tracer->events, from_ns);
	const struct event_coverage *end = tracer->events->coverage.items + tracer->events->coverage.count;

	for (coverage = coverage ?: events_coverage_at(tracer->events, to_ns);
	     coverage && coverage < end && coverage->start_ns < to_ns; coverage++)
		if (knows_all_waits(tracer, coverage))
			draw(tracer, MAX(from_ns, coverage->start_ns), MIN(to_ns, coverage->end_ns), context, NULL);
}

static void draw_wait(struct tracer *tracer, const struct event *wait)
{
	uint64_t start_ns = MAX(wait->start_ns, tracer->origin_us * NS_PER_US);

	draw(tracer, start_ns, wait->wake_ns, wait->context, wait);
	if (wait->queued != NO_CONTEXT)
		draw(tracer, MAX(wait->wake_ns, start_ns), wait->end_ns, wait->queued, wait);
}

/* Where the waits are not all known, a sample lasts one period. It ends early rather than cover the next wait. */
static void draw_lone_sample(struct tracer *tracer, const struct event *sample, const struct event *next,
			     const struct event_coverage *coverage)
{
	uint64_t length_ns = sample->weight * ((coverage ? coverage->sample_period_ns : 0) ?: NS_PER_US);
	uint64_t start_ns = MAX(sample->start_ns, tracer->drawn_us * NS_PER_US);

	/* The timer's jitter would leave slivers between samples that follow each other. */
	if (tracer->open.count && start_ns - tracer->drawn_us * NS_PER_US < length_ns / 2)
		start_ns = tracer->drawn_us * NS_PER_US;
	draw(tracer, start_ns,
	     MIN(start_ns + length_ns, next && next->type == EVENT_WAIT ? next->start_ns : UINT64_MAX), sample->context,
	     NULL);
}

static void draw_thread(struct tracer *tracer)
{
	const struct events *events = tracer->events;
	const struct event *event = events->list.items + tracer->thread->first, *end = event + tracer->thread->count;
	const struct event_coverage *coverage = events_coverage_at(events, event->start_ns);
	/* Since when the thread has been running, or 0; and its last sample since then. */
	uint64_t awake_ns = coverage && tracer->options->has_whole_lives ? coverage->start_ns : 0;
	uint32_t context = NO_CONTEXT;

	tracer->drawn_us = tracer->origin_us;
	tracer->is_kernel_thread = false;
	for (const struct event *own = event; own < end && !tracer->is_kernel_thread; own++)
		tracer->is_kernel_thread = events_is_kernel_thread(events, own->context);
	for (; event < end; event++) {
		if (event->type == EVENT_RUN)
			continue;
		coverage = events_coverage_at(events, MAX(event->end_ns, 1) - 1);
		if (event->type == EVENT_SAMPLE)
			context = event->context;
		if (awake_ns && event->type != EVENT_BIRTH)
			draw_running(tracer, awake_ns, event->start_ns, context);
		if (event->type == EVENT_SAMPLE && !knows_all_waits(tracer, coverage))
			draw_lone_sample(tracer, event, event + 1 < end ? event + 1 : NULL, coverage);
		if (event->type == EVENT_WAIT)
			draw_wait(tracer, event);
		if (event->type == EVENT_WAIT || event->type == EVENT_BIRTH)
			write_flow(tracer, event);
		if (event->type != EVENT_SAMPLE && event->wake_ns > event->start_ns)
			context = NO_CONTEXT;
		awake_ns = event->type == EVENT_EXIT ? 0 : event->end_ns;
	}
	if (awake_ns && coverage && tracer->options->has_whole_lives)
		draw_running(tracer, awake_ns, coverage->end_ns, context);
	flush_slices(tracer);
}

static void write_name(struct tracer *tracer, const struct event_thread *thread, const char *what, enum label_id label)
{
	const char *name = profile_label(tracer->events->profile, thread->labels, label_names[label]);

	begin_event(tracer, thread, 'M', tracer->origin_us);
	fprintf(tracer->stream, ",\"cat\":\"__metadata\",\"name\":\"%s\"", what);
	write_json(tracer, ",\"args\":", json_pack("{ss}", "name", name ?: "[unknown]"));
	fputc('}', tracer->stream);
}

static int write_names(struct tracer *tracer)
{
	CLEANUP(table_release) struct table named = TABLE_OF(uint32_t, bool);

	ARRAY_FOREACH(thread, tracer->events->threads) {
		bool is_new;
		if (!is_shown(tracer, thread))
			continue;
		if (!table_insert(&named, &thread->pid, &is_new))
			return -ENOMEM;
		if (is_new)
			write_name(tracer, thread, "process_name", LABEL_PROCESS);
		write_name(tracer, thread, "thread_name", LABEL_THREAD);
	}
	return 0;
}

int chrome_trace_write(const struct events *events, const struct chrome_trace_options *options, FILE *stream)
{
	uint64_t origin_ns = MAX(events->coverage.count ? events->coverage.items[0].start_ns : 0, options->since_ns);
	CLEANUP(tracer_release)
	struct tracer tracer = { events,
				 options,
				 stream,
				 .origin_us = origin_ns / NS_PER_US,
				 .sites.profile = events->profile,
				 .names = calloc(profile_frame_count(events->profile) + 1, sizeof(char *)) };

	if (!tracer.names)
		return -ENOMEM;
	fprintf(stream,
		"{\"displayTimeUnit\":\"ms\",\"otherData\":{\"start\":\"%s\",\"start_us\":%" PRIu64
		"},\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"cat\":\"__metadata\",\"name\":\"process_name\",\"args\":{\"name\":\"kernel\"}}",
		event_moment(origin_ns).text, tracer.origin_us);
	tracer.error = write_names(&tracer);
	ARRAY_FOREACH(thread, events->threads) {
		tracer.thread = thread;
		if (thread->count && !tracer.error)
			draw_thread(&tracer);
	}
	fputs("\n]}\n", stream);
	return tracer.error;
}
