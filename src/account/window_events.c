#include "account/window_events.h"

#include <string.h>

#include "account/window_weights.h"
#include "base/clock.h"
#include "kernel/records.h"

/* With more than this, `ebprof stalls` would be slow over an hour. */
#define MAX_EVENTS (1 << 19)
#define MIN_EVENTS 1024
/* Lengths are sorted into classes, by the power of two of their nanoseconds. */
#define LENGTH_CLASSES 64

struct count_id {
	uint64_t first_ns;
	uint32_t tid;
	uint32_t is_wait;
};

void window_events_init(struct window_events *events, size_t max_bytes)
{
	*events = (struct window_events){
		.max_events = MAX(MIN(max_bytes / sizeof(struct event), (size_t)MAX_EVENTS), (size_t)MIN_EVENTS),
		.count_numbers = TABLE_OF(struct count_id, uint32_t),
		.sample_stride = 1,
	};
}

void window_events_release(struct window_events *events)
{
	free(events->list.items);
	intern_release(&events->entries);
	table_release(&events->count_numbers);
	free(events->counts.items);
	*events = (struct window_events){ 0 };
}

/* What decides whether an event is kept past the budget. A birth or an exit is worth as much as the shortest run. */
static uint64_t worth_ns(const struct event *event)
{
	if (event->type == EVENT_WAIT && (event->flags & EVENT_IS_SAMPLED))
		return 0;
	return event->type <= EVENT_RUN ? event->end_ns - event->start_ns : MIN_RUN_NS;
}

static unsigned class_of(uint64_t ns)
{
	return ns ? LENGTH_CLASSES - __builtin_clzll(MIN(ns, (uint64_t)INT64_MAX)) : 0;
}

/* Halves the samples if they are the larger part, and else drops at least the shorter quarter of the rest. */
static void make_room(struct window_events *events)
{
	size_t classes[LENGTH_CLASSES] = { 0 }, samples = 0, kept = 0;

	ARRAY_FOREACH(event, events->list)
		++*(event->type == EVENT_SAMPLE ? &samples : &classes[class_of(worth_ns(event))]);

	bool halves_samples = samples > events->list.count / 2;
	events->threshold_ns = MAX(events->threshold_ns, NS_PER_US);
	events->sample_stride *= halves_samples ? 2 : 1;
	for (size_t class = 0, dropped = 0; !halves_samples && dropped <= (events->list.count - samples) / 4;
	     class ++) {
		dropped += classes[class];
		events->threshold_ns = MAX(events->threshold_ns, UINT64_C(1) << class);
	}
	/* Threads are often sampled in turns, so taking every second sample would leave out whole threads. */
	ARRAY_FOREACH(event, events->list) {
		if (event->type != EVENT_SAMPLE
			    ? worth_ns(event) < events->threshold_ns
			    : hash_bytes(&event->start_ns, sizeof(uint64_t)) % events->sample_stride)
			continue;
		event->weight *= event->type == EVENT_SAMPLE && halves_samples ? 2 : 1;
		events->list.items[kept++] = *event;
	}
	events->list.count = kept;
}

static bool is_within_budget(struct window_events *events, const struct event *event)
{
	if (events->list.count >= events->max_events)
		make_room(events);
	if (!events->threshold_ns)
		return true;
	return event->type == EVENT_SAMPLE ? !(hash_bytes(&event->start_ns, sizeof(uint64_t)) % events->sample_stride)
					   : worth_ns(event) >= events->threshold_ns;
}

static void push(struct window_events *events, struct event event)
{
	if (event.type == EVENT_SAMPLE)
		event.weight *= events->sample_stride;
	events->has_losses |= event.context == NO_CONTEXT || ARRAY_PUSH(events->list, event);
}

static bool has_room_for_tables(const struct window_events *events)
{
	return intern_count(&events->entries) + events->counts.count < events->max_events;
}

static uint32_t context_of(struct window_weights *weights, struct charge charge, uint32_t waker_name)
{
	struct window_events *events = &weights->events;
	uint32_t context = NO_CONTEXT;
	struct entry entry;

	charge.kind = KIND_WALL;
	if (!window_weights_make_entry(weights, &charge, &entry))
		return NO_CONTEXT;
	entry.waker_name = waker_name;
	if (has_room_for_tables(events))
		intern_add(&events->entries, &entry, sizeof(entry), &context);
	else
		intern_find(&events->entries, &entry, sizeof(entry), &context);
	return context;
}

static uint32_t count_number(struct window_events *events, struct count_id id)
{
	uint32_t *number = table_find(&events->count_numbers, &id);

	if (number)
		return *number;
	if (!has_room_for_tables(events) || ARRAY_RESERVE(events->counts, 1) ||
	    !(number = table_insert(&events->count_numbers, &id, NULL)))
		return NO_CONTEXT;
	events->counts.items[events->counts.count] = (struct event_count){ .context = NO_CONTEXT };
	return *number = events->counts.count++;
}

static void describe_count(struct window_events *events, const struct stack_record *record, uint32_t context,
			   uint32_t queued)
{
	uint32_t number = count_number(events, (struct count_id){ record->first_ns, record->origin.tid,
								  record->origin.source == SOURCE_WAIT });

	events->has_losses |= number == NO_CONTEXT;
	if (number == NO_CONTEXT)
		return;

	struct event_count *count = &events->counts.items[number];
	count->context = context;
	count->queued = queued;
	count->missing += record->samples;
	count->longest_ns = ((uint64_t)record->blocked.longest_us + record->runnable.longest_us) * NS_PER_US;
}

void window_events_add_sample(struct window_weights *weights, const struct stack_record *record,
			      const struct trace *trace)
{
	struct window_events *events = &weights->events;
	struct event event = { record->time_ns,     record->time_ns,          record->time_ns,     .queued = NO_CONTEXT,
			       .waker = NO_CONTEXT, .weight = record->weight, .type = EVENT_SAMPLE };
	bool is_counted = record->flags & STACK_COUNTED;

	if (!events->max_events || (!is_counted && !is_within_budget(events, &event)))
		return;
	event.context = context_of(weights, (struct charge){ .origin = &record->origin, .trace = trace }, NO_PLACE);
	if (is_counted)
		describe_count(events, record, event.context, NO_CONTEXT);
	else
		push(events, event);
}

/* A wait that was charged its own length was not sampled. Its two parts can be sampled apart: the longer decides. */
static void weigh_wait(struct event *wait, uint64_t weight, uint64_t queued_weight)
{
	uint64_t blocked_us = wait->wake_ns / NS_PER_US - wait->start_ns / NS_PER_US;
	uint64_t queued_us = wait->end_ns / NS_PER_US - wait->wake_ns / NS_PER_US;
	bool goes_by_blocked = weight && (blocked_us >= queued_us || !queued_weight);

	/* Parts that BPF rounded by themselves may be a microsecond short. */
	if (goes_by_blocked ? weight <= blocked_us : queued_weight <= queued_us)
		return;
	wait->flags |= EVENT_IS_SAMPLED;
	wait->weight = weight;
	wait->queued_weight = queued_weight;
}

static struct event wait_of(const struct window_weights *weights, const struct stack_record *record, uint64_t end_ns)
{
	uint64_t wake_ns = MIN(record->wake_ns ?: end_ns, end_ns);
	struct event wait = { record->wait_start_ns, MAX(wake_ns, record->wait_start_ns), end_ns, .waker = NO_CONTEXT };

	if (!(record->flags & STACK_SPANS_CUT)) {
		weigh_wait(&wait, record->weight, record->runnable_weight);
		return wait;
	}
	if (wait.start_ns < weights->start_ns)
		wait.flags |= EVENT_BEGAN_EARLIER;
	if (end_ns == weights->end_ns)
		wait.flags |= EVENT_IS_UNFINISHED;
	return wait;
}

void window_events_add_wait(struct window_weights *weights, const struct stack_record *record,
			    const struct trace *trace, const struct event_waker *waker, unsigned states,
			    uint64_t end_ns)
{
	struct window_events *events = &weights->events;
	struct event wait = wait_of(weights, record, end_ns);
	struct charge charge = { .origin = &record->origin, .trace = trace, .state = STATE_RUNNABLE };
	bool is_counted = record->flags & STACK_COUNTED;

	if (!events->max_events || (!is_counted && !is_within_budget(events, &wait)))
		return;

	bool is_blocked = record->origin.state != STATE_RUNNABLE && (states & (1 << record->origin.state));
	bool is_queued = (states & (1 << STATE_RUNNABLE)) && (is_counted || wait.wake_ns < wait.end_ns);
	charge.cause = wait_cause_of_runnable(stack_view_of(record).details);
	wait.context = wait.queued = is_queued ? context_of(weights, charge, NO_PLACE) : NO_CONTEXT;
	charge.state = record->origin.state;
	charge.cause = trace->cause;
	if (is_blocked)
		wait.context = context_of(weights, charge, NO_PLACE);
	else
		wait.start_ns = wait.wake_ns;
	if (waker && wait.wake_ns == record->wake_ns)
		wait.waker = context_of(weights, (struct charge){ .origin = waker->origin, .trace = waker->trace },
					waker->trace->name);

	if (is_counted)
		describe_count(events, record, wait.context, wait.queued);
	else if (is_blocked || is_queued)
		push(events, wait);
}

static void add_counted(struct window_events *events, const struct counted_record *record)
{
	bool is_wait = record->event.event_type == EVENT_RECORD_COUNTED_WAIT;
	struct event event = { record->event.start_ns,
			       record->wake_ns,
			       record->event.end_ns,
			       .waker = NO_CONTEXT,
			       .type = is_wait ? EVENT_WAIT : EVENT_SAMPLE,
			       .flags = EVENT_IS_COUNTED };

	if (is_wait)
		weigh_wait(&event, record->weight, record->runnable_weight);
	else
		event.weight = record->weight;
	event.context = count_number(events, (struct count_id){ record->count_ns, record->event.tid, is_wait });
	if (event.context != NO_CONTEXT)
		events->counts.items[event.context].missing--;
	if (is_within_budget(events, &event))
		push(events, event);
}

static uint32_t stackless_context(struct window_weights *weights, const struct origin *origin)
{
	return context_of(weights, (struct charge){ .origin = origin, .trace = &TRACE_EMPTY }, NO_PLACE);
}

static void add_thread_event(struct window_weights *weights, const struct thread_record *record)
{
	static const uint8_t types[] = { [EVENT_RECORD_RUN] = EVENT_RUN,
					 [EVENT_RECORD_RUN_SO_FAR] = EVENT_RUN,
					 [EVENT_RECORD_BIRTH] = EVENT_BIRTH,
					 [EVENT_RECORD_EXIT] = EVENT_EXIT };
	const struct event_record *head = &record->event;
	struct origin own = record->origin;
	struct event event = { head->start_ns,      MIN(head->start_ns + record->ran_ns, head->end_ns),
			       head->end_ns,        .queued = NO_CONTEXT,
			       .waker = NO_CONTEXT, .type = types[head->event_type] };

	if (!is_within_budget(&weights->events, &event))
		return;
	if (event.type == EVENT_RUN && event.start_ns < weights->start_ns)
		event.flags |= EVENT_BEGAN_EARLIER;
	if (head->event_type == EVENT_RECORD_RUN_SO_FAR)
		event.flags |= EVENT_IS_UNFINISHED;
	if (event.type == EVENT_BIRTH && record->origin.tid)
		event.waker = stackless_context(weights, &record->origin);

	/* A new process is named after the thread that made it. */
	if (event.type == EVENT_BIRTH && record->pid != own.pid)
		memcpy(own.process_name, own.thread_name, NAME_BYTES);
	own.pid = record->pid;
	own.tid = head->tid;
	event.context = stackless_context(weights, &own);
	push(&weights->events, event);
}

void window_events_add_small(struct window_weights *weights, const struct event_record *record)
{
	if (!weights->events.max_events)
		return;
	if (record->event_type < EVENT_RECORD_RUN)
		add_counted(&weights->events, (const struct counted_record *)record);
	else
		add_thread_event(weights, (const struct thread_record *)record);
}

void window_events_finish(struct window_events *events)
{
	size_t kept = 0;

	ARRAY_FOREACH(count, events->counts)
		if (count->missing > 0)
			events->threshold_ns = MAX(events->threshold_ns, count->longest_ns + NS_PER_US);
	ARRAY_FOREACH(event, events->list) {
		if (event->flags & EVENT_IS_COUNTED) {
			const struct event_count *count = &events->counts.items[event->context];
			event->flags &= ~EVENT_IS_COUNTED;
			event->context = count->context;
			event->queued = event->wake_ns < event->end_ns ? count->queued : NO_CONTEXT;
			if (count->context == count->queued)
				event->start_ns = event->wake_ns;
		}
		events->has_losses |= event->context == NO_CONTEXT;
		if (event->context != NO_CONTEXT)
			events->list.items[kept++] = *event;
	}
	events->list.count = kept;
}
