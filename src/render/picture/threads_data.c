#include "render/picture/threads_data.h"

#include <inttypes.h>

#include "analysis/activity/site.h"
#include "base/clock.h"
#include "render/picture/cause.h"
#include "render/picture/number_list.h"

/* As in web/threads/slices.js. */
enum slice_code {
	SLICE_WAIT,
	SLICE_QUEUE,
	SLICE_RUN,
	SLICE_SHORT_WAIT,
	SLICE_SAMPLE,
	SLICE_TYPE_MASK = 7,
	SLICE_HAS_WAKER = 8,
	SLICE_IS_UNFINISHED = 16,
	SLICE_START_IS_UNKNOWN = 32,
	SLICE_IS_INFERRED = 64,
};

/* One stretch of a thread's time with one cause. A wait has two: blocked, and then on a run queue. */
struct slice {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t weight_us;
	uint32_t context;
	uint32_t waker;
	unsigned code;
};

/* A thread of the events. What is no thread, such as a timer that woke one, gets a lane for each name. */
struct lane {
	uint32_t thread;
	uint32_t labels;
};

/* Each intern gives numbers to what is used, in the order in which it is written. */
struct writer {
	const struct events *events;
	struct markup_json *json;
	struct number_list numbers;
	struct sites sites;
	ARRAY(struct slice) slices;
	/* By lane. */
	ARRAY(size_t) slice_counts;
	struct intern lanes;
	struct intern contexts;
	struct intern stacks;
	struct intern frames;
	struct intern objects;
	int err;
};

static void writer_release_cleanup(struct writer *writer)
{
	sites_release_cleanup(&writer->sites);
	free(writer->slices.items);
	free(writer->slice_counts.items);
	intern_release(&writer->lanes);
	intern_release(&writer->contexts);
	intern_release(&writer->stacks);
	intern_release(&writer->frames);
	intern_release(&writer->objects);
}

static uint32_t number_of(struct writer *writer, struct intern *intern, const void *bytes, size_t size)
{
	uint32_t number = 0;

	writer->err = writer->err ?: intern_add(intern, bytes, size, &number);
	return number;
}

static uint32_t renumber(struct writer *writer, struct intern *intern, uint32_t id)
{
	return number_of(writer, intern, &id, sizeof(id));
}

static uint32_t original(const struct intern *intern, size_t number)
{
	return *(const uint32_t *)intern_get(intern, number);
}

static void put(struct writer *writer, const char *text)
{
	markup_json_write_plain(writer->json, text, strlen(text));
}

static void put_text(struct writer *writer, const char *before, const char *text, const char *suffix)
{
	put(writer, before);
	put(writer, "\"");
	markup_json_write_characters(writer->json, text);
	put(writer, suffix);
	put(writer, "\"");
}

static void add_slice(struct writer *writer, struct slice slice)
{
	if (slice.waker != NO_CONTEXT)
		slice.code |= SLICE_HAS_WAKER;
	if (slice.context != NO_CONTEXT)
		writer->err = writer->err ?: ARRAY_PUSH(writer->slices, slice);
}

static void add_wait(struct writer *writer, const struct event *event, unsigned first_flag, unsigned last_flag)
{
	bool is_sampled = event->flags & EVENT_IS_SAMPLED;
	bool was_blocked = is_sampled ? event->weight : event->wake_ns > event->start_ns;
	bool was_queued = is_sampled ? event->queued_weight : event->end_ns > event->wake_ns;

	if (was_blocked)
		add_slice(writer,
			  (struct slice){ event->start_ns, event->wake_ns, event->weight, event->context, event->waker,
					  (is_sampled ? SLICE_SHORT_WAIT : SLICE_WAIT) | first_flag |
						  (was_queued ? 0 : last_flag) });
	if (was_queued)
		add_slice(writer,
			  (struct slice){ event->wake_ns, event->end_ns, event->queued_weight,
					  was_blocked || event->queued != NO_CONTEXT ? event->queued : event->context,
					  NO_CONTEXT,
					  (is_sampled ? SLICE_SHORT_WAIT : SLICE_QUEUE) | last_flag |
						  (was_blocked ? 0 : first_flag) });
}

static void add_event(struct writer *writer, const struct event *event)
{
	unsigned first_flag = event->flags & EVENT_START_IS_UNKNOWN ? SLICE_START_IS_UNKNOWN : 0;
	unsigned last_flag = event->flags & EVENT_IS_UNFINISHED ? SLICE_IS_UNFINISHED : 0;
	struct slice slice = { event->start_ns, event->end_ns, .context = event->context, .waker = NO_CONTEXT };

	if (event->type == EVENT_WAIT) {
		add_wait(writer, event, first_flag, last_flag);
	} else if (event->type == EVENT_RUN) {
		slice.code =
			SLICE_RUN | first_flag | last_flag | (event->flags & EVENT_IS_SAMPLED ? SLICE_IS_INFERRED : 0);
		add_slice(writer, slice);
	} else if (event->type == EVENT_SAMPLE) {
		const struct event_coverage *coverage = events_coverage_at(writer->events, event->start_ns);
		slice.weight_us = event->weight * (coverage ? coverage->sample_period_ns : 0) / NS_PER_US;
		slice.code = SLICE_SAMPLE;
		add_slice(writer, slice);
	}
}

static int compare_slices(const void *left, const void *right)
{
	const struct slice *one = left, *other = right;
	return (one->start_ns > other->start_ns) - (one->start_ns < other->start_ns)
		       ?: (int)(one->code & SLICE_TYPE_MASK) - (int)(other->code & SLICE_TYPE_MASK);
}

static void write_lane(struct writer *writer, const struct event_thread *thread, uint64_t origin_ns)
{
	struct number_list *numbers = &writer->numbers;
	uint64_t last_us = origin_ns / NS_PER_US;

	writer->slices.count = 0;
	for (size_t i = thread->first; i < thread->first + thread->count; i++)
		add_event(writer, &writer->events->list.items[i]);
	if (writer->slices.count)
		qsort(writer->slices.items, writer->slices.count, sizeof(struct slice), compare_slices);
	writer->err = writer->err ?: ARRAY_PUSH(writer->slice_counts, writer->slices.count);

	ARRAY_FOREACH(slice, writer->slices) {
		number_list_add(numbers, slice->code);
		number_list_add_difference(numbers, slice->start_ns / NS_PER_US, last_us);
		last_us = slice->start_ns / NS_PER_US;
		number_list_add(numbers, slice->end_ns / NS_PER_US - last_us);
		number_list_add(numbers, renumber(writer, &writer->contexts, slice->context));
		if ((slice->code & SLICE_TYPE_MASK) >= SLICE_SHORT_WAIT)
			number_list_add(numbers, slice->weight_us);
		if (slice->code & SLICE_HAS_WAKER)
			number_list_add(numbers, renumber(writer, &writer->contexts, slice->waker));
	}
}

static uint32_t lane_of(struct writer *writer, uint32_t thread, uint32_t labels)
{
	const struct event_thread *known = &writer->events->threads.items[thread];
	struct lane lane = { thread, known->count ? known->labels : labels };

	return number_of(writer, &writer->lanes, &lane, sizeof(lane));
}

static void write_slices(struct writer *writer, uint64_t origin_ns)
{
	put(writer, ",\n\"slices\":[");
	ARRAY_FOREACH(thread, writer->events->threads) {
		if (!thread->count)
			continue;
		lane_of(writer, thread - writer->events->threads.items, thread->labels);
		write_lane(writer, thread, origin_ns);
	}
	number_list_finish(&writer->numbers);
}

static void write_contexts(struct writer *writer)
{
	const struct profile *profile = writer->events->profile;

	number_of(writer, &writer->objects, "", 0);
	put(writer, "],\n\"contexts\":[");
	for (size_t i = 0; i < intern_count(&writer->contexts); i++) {
		struct event_context context = writer->events->contexts.items[original(&writer->contexts, i)];
		const char *object = profile_label(profile, context.labels, label_names[LABEL_OBJECT]) ?: "";

		number_list_add(&writer->numbers, lane_of(writer, context.thread, context.labels));
		number_list_add(&writer->numbers, renumber(writer, &writer->stacks, context.stack));
		number_list_add(&writer->numbers, cause_of_labels(profile, context.labels));
		number_list_add(&writer->numbers, number_of(writer, &writer->objects, object, strlen(object)));
		number_list_add(&writer->numbers, sites_find(&writer->sites, profile_stack(profile, context.stack)));
	}
	number_list_finish(&writer->numbers);

	put(writer, "],\n\"objects\":[");
	for (size_t i = 0; i < intern_count(&writer->objects); i++)
		put_text(writer, i ? "," : "", intern_get(&writer->objects, i), "");
}

static void write_stacks(struct writer *writer)
{
	const struct profile *profile = writer->events->profile;

	put(writer, "],\n\"stacks\":[");
	for (size_t i = 0; i < intern_count(&writer->stacks); i++) {
		struct stack stack = profile_stack(profile, original(&writer->stacks, i));

		put(writer, i ? ",[" : "[");
		for (size_t level = 0; level < stack.depth; level++)
			number_list_add(&writer->numbers, renumber(writer, &writer->frames, stack.frames[level]));
		number_list_finish(&writer->numbers);
		put(writer, "]");
	}

	put(writer, "],\n\"names\":[");
	for (size_t i = 0; i < intern_count(&writer->frames); i++) {
		struct frame frame = profile_frame(profile, original(&writer->frames, i));
		put_text(writer, i ? "," : "", frame.name, frame_suffix(frame.type));
	}

	put(writer, "],\n\"colors\":\"");
	for (size_t i = 0; i < intern_count(&writer->frames); i++) {
		struct frame frame = profile_frame(profile, original(&writer->frames, i));
		struct paint paint = palette_for_frame(frame.name, frame.type);
		put(writer, (char[]){ palette_key(paint.tone), (char)('0' + paint.shade), '\0' });
	}
}

static bool is_kernel_thread(const struct events *events, const struct event_thread *thread)
{
	for (size_t i = thread->first; i < thread->first + thread->count; i++)
		if (events_stack(events, events->list.items[i].context).depth)
			return events_is_kernel_thread(events, events->list.items[i].context);
	return false;
}

static void write_threads(struct writer *writer)
{
	const struct events *events = writer->events;

	put(writer, "\",\n\"threads\":[");
	for (size_t i = 0; i < intern_count(&writer->lanes); i++) {
		const struct lane *lane = intern_get(&writer->lanes, i);
		const struct event_thread *thread = &events->threads.items[lane->thread];
		const char *process = profile_label(events->profile, lane->labels, label_names[LABEL_PROCESS]);
		const char *name = profile_label(events->profile, lane->labels, label_names[LABEL_THREAD]);
		bool is_kernel = is_kernel_thread(events, thread);

		put_text(writer, i ? ",{\"name\":" : "{\"name\":", name ?: process ?: "[unknown]", "");
		put_text(writer, ",\"process\":", process ?: name ?: "[unknown]", "");
		put_text(writer, ",\"host\":", intern_count(&events->hosts) > 1 ? thread->host : "", "");
		fprintf(writer->json->stream,
			",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"isKernel\":%s,\"slices\":%zu}", thread->pid,
			thread->tid, is_kernel ? "true" : "false",
			i < writer->slice_counts.count ? writer->slice_counts.items[i] : 0);
	}
	put(writer, "]");
}

int threads_write_members(const struct events *events, uint64_t origin_ns, struct markup_json *json)
{
	CLEANUP(writer_release)
	struct writer writer = { events, json, .numbers.json = json, .sites.profile = events->profile };

	write_slices(&writer, origin_ns);
	write_contexts(&writer);
	write_stacks(&writer);
	write_threads(&writer);
	return writer.err;
}
