#include "export/event_export.h"

#include <string.h>

#include "base/clock.h"
#include "events/numbers.h"
#include "events/runs.h"
#include "export/entry_labels.h"

struct event_exporter {
	const struct export_input *input;
	const struct metadata *metadata;
	struct events *events;
	struct entry_labels labels;
	/* By the number of a name in the stack table, and by that of an entry. */
	uint32_t *frames;
	uint32_t *contexts;
	ARRAY(uint32_t) stack;
};

static void event_exporter_release_cleanup(struct event_exporter *exporter)
{
	entry_labels_release(&exporter->labels);
	free(exporter->frames);
	free(exporter->contexts);
	free(exporter->stack.items);
}

/* Addresses would make most samples' stacks differ, and the profiles beside the events have them. */
static int push_name(struct event_exporter *exporter, uint32_t name)
{
	if (exporter->frames[name] == NOT_YET) {
		struct frame whole = profile_frame(exporter->input->weights->stacks->names, name);
		struct frame frame = { .name = whole.name, .type = whole.type, .module = whole.module };
		if (exporter->metadata->lines || whole.type == FRAME_JIT)
			frame.file = whole.file;
		if (exporter->metadata->lines)
			frame.line = whole.line;
		if (profile_add_frame(exporter->events->profile, &frame, &exporter->frames[name]))
			return -ENOMEM;
	}
	return ARRAY_PUSH(exporter->stack, exporter->frames[name]);
}

static int push_stack(struct event_exporter *exporter, uint32_t stack)
{
	const struct stack_table *stacks = exporter->input->weights->stacks;
	struct stack places = stack_table_get(stacks, stack);

	for (size_t place = places.depth; place--;) {
		struct stack names = stack_table_place_names(stacks, places.frames[place]);
		for (size_t i = 0; i < names.depth; i++)
			if (push_name(exporter, names.frames[i]))
				return -ENOMEM;
	}
	return 0;
}

static int push_state(struct event_exporter *exporter, enum thread_state state)
{
	struct frame marker = { .name = export_state_frame(state), .type = FRAME_MARKER };
	uint32_t frame;

	if (!marker.name)
		return 0;
	return profile_add_frame(exporter->events->profile, &marker, &frame) ?: ARRAY_PUSH(exporter->stack, frame);
}

/* "[timer]" or the like, if the entry is a waker that only happened to run on top of its thread. */
static const char *interrupt_of(const struct stack_table *stacks, const struct entry *entry)
{
	struct stack names = entry->waker_name == NO_PLACE ? (struct stack){ 0 }
							   : stack_table_place_names(stacks, entry->waker_name);
	struct frame name = names.depth ? profile_frame(stacks->names, names.frames[0]) : (struct frame){ 0 };

	return name.type == FRAME_MARKER ? name.name : NULL;
}

static int add_context(struct event_exporter *exporter, const struct entry *entry, uint32_t *ret_context)
{
	const struct window_weights *weights = exporter->input->weights;
	const struct owner *owner = intern_get(&weights->owners, entry->owner);
	const char *interrupt = interrupt_of(weights->stacks, entry);
	const struct label names[] = { { label_names[LABEL_PROCESS], interrupt },
				       { label_names[LABEL_THREAD], interrupt } };
	struct events *events = exporter->events;
	struct event_context context;

	exporter->stack.count = 0;
	return events_add_thread(events, exporter->metadata->host, interrupt ? 0 : owner->pid, interrupt ? 0 : owner->tid, &context.thread)
		?: push_stack(exporter, entry->user) ?: push_stack(exporter, entry->kernel) ?: push_state(exporter, entry->state)
		?: profile_add_stack(events->profile, exporter->stack.items, exporter->stack.count, &context.stack)
		?: (interrupt ? profile_add_labels(events->profile, names, LENGTH(names), &context.labels)
			      : entry_labels_find(&exporter->labels, entry, &context.labels))
		?: events_add_context(events, context, ret_context);
}

static int convert_context(struct event_exporter *exporter, uint32_t *context)
{
	if (*context == NO_CONTEXT)
		return 0;

	uint32_t *made = &exporter->contexts[*context];
	if (*made == NOT_YET &&
	    add_context(exporter, intern_get(&exporter->input->weights->events.entries, *context), made))
		return -ENOMEM;
	*context = *made;
	return 0;
}

/* Rounded as the profiles' weights are, so that the two agree to the microsecond. */
static uint64_t unix_ns(const struct window_weights *weights, uint64_t monotonic_ns)
{
	return (monotonic_ns / NS_PER_US + weights->wall_offset_ns / (int64_t)NS_PER_US) * NS_PER_US;
}

static int convert_event(struct event_exporter *exporter, struct event *event)
{
	const struct window_weights *weights = exporter->input->weights;

	if (convert_context(exporter, &event->context) || convert_context(exporter, &event->queued) ||
	    convert_context(exporter, &event->waker))
		return -ENOMEM;
	if (event->type <= EVENT_RUN && event->start_ns <= exporter->input->recording_start_ns)
		event->flags |= EVENT_START_IS_UNKNOWN;
	event->thread = exporter->events->contexts.items[event->context].thread;
	event->start_ns = unix_ns(weights, event->start_ns);
	event->wake_ns = unix_ns(weights, event->wake_ns);
	event->end_ns = unix_ns(weights, event->end_ns);
	return 0;
}

static bool has_lost_stacks(const struct tally *tally)
{
	for (enum loss cause = 0; cause < LOSS_CAUSES; cause++)
		if (tally->lost[SOURCE_CPU][cause] || tally->lost[SOURCE_WAIT][cause])
			return true;
	return tally->unreported_events;
}

static unsigned contents_of(const struct export_input *input, const struct metadata *metadata)
{
	const struct settings *settings = input->settings;
	const unsigned all_states = (1 << STATE_COUNT) - 1 - (1 << STATE_ON_CPU);
	bool has_samples = metadata->kinds[KIND_CPU].is_on || settings->on_cpu_time || settings->cpu_clocks;
	bool lacks_waits = settings->states != all_states || settings->min_wait_ns > NS_PER_US ||
			   settings->max_wait_ns < INT64_MAX || settings->locks_only || settings->only_cpu >= 0;

	return (has_samples ? EVENTS_HAVE_SAMPLES : 0) | (settings->thread_events ? EVENTS_HAVE_WAITS : 0) |
	       (settings->thread_events && lacks_waits ? EVENTS_LACK_SOME_WAITS : 0) |
	       (settings->wakers ? EVENTS_HAVE_WAKERS : 0) | (metadata->lines ? EVENTS_HAVE_LINES : 0) |
	       (input->weights->events.has_losses || has_lost_stacks(&input->dump->tally) ? EVENTS_HAVE_LOSSES : 0);
}

static uint32_t target_of(const struct window_events *recorded, const struct metadata *metadata)
{
	uint64_t tid = 0;

	if (!strcmp(metadata->target.type, "pid") || !strcmp(metadata->target.type, "tid"))
		units_parse_count(metadata->target.value, &tid);
	return tid ?: recorded->command_tid;
}

static struct event_coverage coverage_of(const struct export_input *input, const struct metadata *metadata)
{
	struct event_coverage coverage = {
		.start_ns = metadata->start_ns,
		.end_ns = metadata->end_ns,
		.contents = contents_of(input, metadata),
		.sample_period_ns = metadata->kinds[KIND_CPU].period_ns
					    ?: metadata->rate_hz ? NS_PER_SECOND / metadata->rate_hz
								 : 0,
		.threshold_ns = input->weights->events.threshold_ns,
		.target_tid = target_of(&input->weights->events, metadata),
	};

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		coverage.step_ns = MAX(coverage.step_ns, metadata->kinds[kind].step_us * NS_PER_US);
	return coverage;
}

struct events *export_events(const struct export_input *input, const struct metadata *metadata)
{
	struct window_events *recorded = &input->weights->events;
	CLEANUP(events_free) struct events *events = NULL;

	if (events_new(&events))
		return NULL;
	CLEANUP(event_exporter_release)
	struct event_exporter exporter = {
		.input = input,
		.metadata = metadata,
		.events = events,
		.labels = entry_labels_make(input->weights, input->cgroups, events->profile),
		.frames = numbers_not_yet(profile_frame_count(input->weights->stacks->names)),
		.contexts = numbers_not_yet(intern_count(&recorded->entries)),
	};
	if (!exporter.frames || !exporter.contexts)
		return NULL;

	window_events_finish(recorded);
	events->list.items = TAKE(recorded->list.items);
	events->list.capacity = TAKE_OR(recorded->list.capacity, 0);
	events->list.count = TAKE_OR(recorded->list.count, 0);
	ARRAY_FOREACH(event, events->list)
		if (convert_event(&exporter, event))
			return NULL;
	if (ARRAY_PUSH(events->coverage, coverage_of(input, metadata)) || events_finish(events) ||
	    events_describe_runs(events))
		return NULL;
	return TAKE(events);
}
