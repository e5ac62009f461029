#include "events/events.h"

#include <string.h>

#include "profile/labels.h"

struct thread_key {
	uint32_t host, pid, tid;
};

int events_new(struct events **ret)
{
	CLEANUP(events_free) struct events *events = calloc(1, sizeof(*events));
	if (!events ||
	    profile_new(&(struct description){ .kind = KIND_WALL, .unit = UNIT_MICROSECONDS }, &events->profile))
		return -ENOMEM;

	events->thread_numbers = TABLE_OF(struct thread_key, uint32_t);
	events->context_numbers = TABLE_OF(struct event_context, uint32_t);
	*ret = TAKE(events);
	return 0;
}

void events_free(struct events *events)
{
	if (!events)
		return;
	profile_free(events->profile);
	free(events->threads.items);
	free(events->contexts.items);
	free(events->list.items);
	free(events->coverage.items);
	intern_release(&events->hosts);
	table_release(&events->thread_numbers);
	table_release(&events->context_numbers);
	free(events);
}

int events_add_thread(struct events *events, const char *host, uint32_t pid, uint32_t tid, uint32_t *ret_thread)
{
	struct thread_key key = { .pid = pid, .tid = tid };
	bool is_new;

	if (intern_add(&events->hosts, host, strlen(host), &key.host) || ARRAY_RESERVE(events->threads, 1))
		return -ENOMEM;
	uint32_t *number = table_insert(&events->thread_numbers, &key, &is_new);
	if (!number)
		return -ENOMEM;
	if (is_new) {
		*number = events->threads.count++;
		events->threads.items[*number] =
			(struct event_thread){ .pid = pid, .tid = tid, .host = intern_get(&events->hosts, key.host) };
	}
	*ret_thread = *number;
	return 0;
}

int events_add_context(struct events *events, struct event_context context, uint32_t *ret_context)
{
	bool is_new;
	uint32_t *number =
		ARRAY_RESERVE(events->contexts, 1) ? NULL : table_insert(&events->context_numbers, &context, &is_new);

	if (!number)
		return -ENOMEM;
	if (is_new) {
		*number = events->contexts.count++;
		events->contexts.items[*number] = context;
	}
	*ret_context = *number;
	return 0;
}

static int compare_events(const void *left_pointer, const void *right_pointer)
{
	const struct event *left = left_pointer, *right = right_pointer;

	if (left->start_ns != right->start_ns)
		return left->start_ns < right->start_ns ? -1 : 1;
	if (left->end_ns != right->end_ns)
		return left->end_ns < right->end_ns ? -1 : 1;
	return left->type - right->type;
}

static int compare_coverage(const void *left, const void *right)
{
	uint64_t one = ((const struct event_coverage *)left)->start_ns;
	uint64_t other = ((const struct event_coverage *)right)->start_ns;
	return (one > other) - (one < other);
}

/* A counting sort, which keeps each thread's events in their order. They are mostly in order of time already. */
static int group_by_thread(struct events *events)
{
	struct event *grouped = reallocarray(NULL, events->list.count + 1, sizeof(*grouped));
	size_t first = 0;

	if (!grouped)
		return -ENOMEM;
	ARRAY_FOREACH(thread, events->threads)
		thread->count = 0;
	ARRAY_FOREACH(event, events->list)
		events->threads.items[event->thread].count++;
	ARRAY_FOREACH(thread, events->threads) {
		thread->first = first;
		first += TAKE_OR(thread->count, 0);
	}
	ARRAY_FOREACH(event, events->list) {
		struct event_thread *thread = &events->threads.items[event->thread];
		grouped[thread->first + thread->count++] = *event;
	}
	free(events->list.items);
	events->list.items = grouped;
	events->list.capacity = events->list.count + 1;
	return 0;
}

static void sort_by_time(struct event *list, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (compare_events(&list[i - 1], &list[i]) > 0) {
			qsort(list, count, sizeof(*list), compare_events);
			return;
		}
}

/* Each window has its own offset to the wall clock, so the starts of two pieces need not be quite equal. */
static bool is_same_span(const struct event *earlier, const struct event *later)
{
	const struct event *shorter = earlier->end_ns <= later->end_ns ? earlier : later;
	const struct event *longer = shorter == earlier ? later : earlier;

	return later->start_ns < earlier->end_ns && (shorter->flags & EVENT_IS_UNFINISHED) &&
	       (longer->flags & EVENT_BEGAN_EARLIER);
}

/* The longer piece knows more. It has no context if the filter left it out, and then only tells the end. */
static void join(struct event *into, const struct event *piece)
{
	const unsigned start_flags = EVENT_BEGAN_EARLIER | EVENT_START_IS_UNKNOWN;
	struct event shorter = into->end_ns <= piece->end_ns ? *into : *piece;
	struct event longer = into->end_ns <= piece->end_ns ? *piece : *into;

	longer.start_ns = into->start_ns;
	longer.wake_ns = MAX(longer.wake_ns, longer.start_ns);
	/* After a reload, a later piece does not know the start, and an earlier one does. */
	longer.flags = (longer.flags & ~start_flags) | (longer.flags & shorter.flags & start_flags);
	/* A run has the stack of its larger piece. */
	if (longer.context == NO_CONTEXT || (longer.type == EVENT_RUN && shorter.context != NO_CONTEXT &&
					     shorter.end_ns - into->start_ns > longer.end_ns - shorter.end_ns))
		longer.context = shorter.context;
	if (longer.waker == NO_CONTEXT)
		longer.waker = shorter.waker;
	*into = longer;
}

/* Returns how many are left at `to`, which may be `from`. */
static size_t join_pieces(struct event *to, const struct event *from, size_t count)
{
	struct event *last[EVENT_TYPE_COUNT] = { 0 };
	size_t joined = 0, kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (last[from[i].type] && is_same_span(last[from[i].type], &from[i])) {
			join(last[from[i].type], &from[i]);
			continue;
		}
		last[from[i].type] = &to[joined];
		to[joined++] = from[i];
	}
	for (size_t i = 0; i < joined; i++)
		if (to[i].context != NO_CONTEXT)
			to[kept++] = to[i];
	return kept;
}

int events_finish(struct events *events)
{
	if (group_by_thread(events))
		return -ENOMEM;

	ARRAY_FOREACH(context, events->contexts)
		events->threads.items[context->thread].labels = context->labels;
	events->list.count = 0;
	ARRAY_FOREACH(thread, events->threads) {
		struct event *own = events->list.items + thread->first;
		sort_by_time(own, thread->count);
		thread->first = events->list.count;
		thread->count = join_pieces(events->list.items + thread->first, own, thread->count);
		events->list.count += thread->count;
		if (thread->count)
			thread->labels =
				events->contexts.items[events->list.items[events->list.count - 1].context].labels;
	}
	if (events->coverage.count)
		qsort(events->coverage.items, events->coverage.count, sizeof(struct event_coverage), compare_coverage);
	return 0;
}

const char *events_label(const struct events *events, uint32_t context, const char *key)
{
	return context == NO_CONTEXT ? NULL
				     : profile_label(events->profile, events->contexts.items[context].labels, key);
}

struct stack events_stack(const struct events *events, uint32_t context)
{
	return context == NO_CONTEXT ? (struct stack){ 0 }
				     : profile_stack(events->profile, events->contexts.items[context].stack);
}

bool events_is_idle(const struct events *events, uint32_t context)
{
	const char *activity = events_label(events, context, label_names[LABEL_ACTIVITY]);
	return activity && !strcmp(activity, "idle");
}

bool events_is_kernel_thread(const struct events *events, uint32_t context)
{
	struct stack stack = events_stack(events, context);

	for (size_t i = 0; i < stack.depth; i++) {
		struct frame frame = profile_frame(events->profile, stack.frames[i]);
		if (frame.type != FRAME_KERNEL || !strcmp(frame.name, "kthread"))
			return frame.type == FRAME_KERNEL;
	}
	return false;
}

const struct event_coverage *events_coverage_at(const struct events *events, uint64_t time_ns)
{
	size_t low = 0, high = events->coverage.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (events->coverage.items[middle].start_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low && time_ns < events->coverage.items[low - 1].end_ns ? &events->coverage.items[low - 1] : NULL;
}

bool events_stall_of(const struct events *events, const struct event *event, struct event *ret)
{
	*ret = *event;
	if (event->type == EVENT_RUN)
		return true;
	if (event->type != EVENT_WAIT || (event->flags & EVENT_IS_SAMPLED))
		return false;
	if (!events_is_idle(events, event->context))
		return true;

	ret->start_ns = event->wake_ns;
	ret->context = event->queued;
	ret->flags &= ~EVENT_START_IS_UNKNOWN;
	return event->queued != NO_CONTEXT && event->wake_ns < event->end_ns && !events_is_idle(events, event->queued);
}

bool event_frame_is_named(const char *name, const char *typed)
{
	size_t length;

	if (name[0] != typed[0])
		return false;
	frame_classify(typed, strlen(typed), &length);
	return !strncmp(name, typed, length) && (!name[length] || !strncmp(name + length, " (", 2));
}
