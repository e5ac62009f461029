#include "events/merge.h"

#include <string.h>

#include "base/clock.h"
#include "events/numbers.h"

/* Copies stacks and labels out of one profile, each frame and label set once. */
struct copier {
	struct profile *into;
	const struct profile *from;
	uint32_t *frames;
	uint32_t *label_sets;
	ARRAY(uint32_t) stack;
};

static void copier_release_cleanup(struct copier *copier)
{
	free(copier->frames);
	free(copier->label_sets);
	free(copier->stack.items);
}

static int copier_init(struct copier *copier, struct profile *into, const struct profile *from)
{
	*copier = (struct copier){ .into = into, .from = from };
	copier->frames = numbers_not_yet(profile_frame_count(from));
	copier->label_sets = numbers_not_yet(profile_label_set_count(from));
	return copier->frames && copier->label_sets ? 0 : -ENOMEM;
}

static int copier_copy(struct copier *copier, struct event_context *context)
{
	struct stack stack = profile_stack(copier->from, context->stack);
	uint32_t *labels = &copier->label_sets[context->labels];

	if (ARRAY_RESERVE(copier->stack, stack.depth))
		return -ENOMEM;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t *copy = &copier->frames[stack.frames[i]];
		if (*copy == NOT_YET) {
			struct frame frame = profile_frame(copier->from, stack.frames[i]);
			if (profile_add_frame(copier->into, &frame, copy))
				return -ENOMEM;
		}
		copier->stack.items[i] = *copy;
	}
	if (*labels == NOT_YET) {
		struct label list[PROFILE_MAX_LABELS];
		if (profile_add_labels(copier->into, list, profile_labels(copier->from, context->labels, list), labels))
			return -ENOMEM;
	}
	context->labels = *labels;
	return profile_add_stack(copier->into, copier->stack.items, stack.depth, &context->stack);
}

/* A filter works on samples. So each context becomes one, with its number in place of a second, to be known by. */
static int filter_contexts(const struct events *from, const struct profile_filter *filter, events_relabeler *relabel,
			   struct profile **ret)
{
	CLEANUP(profile_free) struct profile *all = NULL;
	CLEANUP(copier_release) struct copier copier = { 0 };
	struct profile_filter timeless = *filter;

	int err = profile_new(profile_description(from->profile), &all) ?: copier_init(&copier, all, from->profile);
	for (size_t i = 0; !err && i < from->contexts.count; i++) {
		struct event_context context = from->contexts.items[i];
		err = copier_copy(&copier, &context)
			      ?: profile_add_sample(all, &(struct sample){ .stack = context.stack,
									   .labels = context.labels,
									   .second = i + 1,
									   .weight = 1 });
	}
	timeless.since_ns = timeless.until_ns = 0;
	timeless.drop_time = timeless.flatten = false;
	if (!err && relabel)
		err = relabel(all, filter);
	return err ?: profile_absorb(ret, TAKE(all), &timeless, NULL);
}

struct merger {
	struct events *into;
	const struct events *from;
	/* By the numbers of `from`. */
	uint32_t *threads;
	uint32_t *whole;
	/* What the filter made of each context, or NULL if it changes nothing. */
	uint32_t *filtered;
	struct copier copier;
};

static void merger_release_cleanup(struct merger *merger)
{
	free(merger->threads);
	free(merger->whole);
	free(merger->filtered);
	copier_release_cleanup(&merger->copier);
}

static int copy_thread(struct merger *merger, uint32_t *thread)
{
	const struct event_thread *from = &merger->from->threads.items[*thread];
	uint32_t *copy = &merger->threads[*thread];

	if (*copy == NOT_YET && events_add_thread(merger->into, from->host, from->pid, from->tid, copy))
		return -ENOMEM;
	*thread = *copy;
	return 0;
}

static int add_copy(struct merger *merger, struct copier *copier, struct event_context context, uint32_t *ret)
{
	return copy_thread(merger, &context.thread) ?: copier_copy(copier, &context)
			       ?: events_add_context(merger->into, context, ret);
}

static int copy_filtered(struct merger *merger, const struct profile_filter *filter, events_relabeler *relabel)
{
	CLEANUP(profile_free) struct profile *kept = NULL;
	CLEANUP(copier_release) struct copier copier = { 0 };
	size_t count = merger->from->contexts.count;

	merger->filtered = reallocarray(NULL, count + 1, sizeof(uint32_t));
	if (!merger->filtered)
		return -ENOMEM;
	memset(merger->filtered, UINT8_MAX, count * sizeof(uint32_t));

	int err = filter_contexts(merger->from, filter, relabel, &kept)
			  ?: copier_init(&copier, merger->into->profile, kept);
	for (size_t i = 0; !err && i < profile_sample_count(kept); i++) {
		const struct sample *sample = &profile_samples(kept)[i];
		size_t number = sample->second - 1;
		err = add_copy(merger, &copier,
			       (struct event_context){ merger->from->contexts.items[number].thread, sample->stack,
						       sample->labels },
			       &merger->filtered[number]);
	}
	return err;
}

static int copy_whole(struct merger *merger, uint32_t *context)
{
	if (*context == NO_CONTEXT)
		return 0;

	uint32_t *copy = &merger->whole[*context];
	if (*copy == NOT_YET && add_copy(merger, &merger->copier, merger->from->contexts.items[*context], copy))
		return -ENOMEM;
	*context = *copy;
	return 0;
}

static int copy_own(struct merger *merger, uint32_t *context)
{
	if (!merger->filtered || *context == NO_CONTEXT)
		return copy_whole(merger, context);
	*context = merger->filtered[*context];
	return 0;
}

static int copy_event(struct merger *merger, struct event event)
{
	if (copy_own(merger, &event.context) || copy_own(merger, &event.queued))
		return -ENOMEM;

	if (event.context == NO_CONTEXT && event.queued != NO_CONTEXT) {
		/* The piece in the window before must still learn that the wait has ended. */
		if (event.flags & EVENT_BEGAN_EARLIER) {
			struct event end = event;
			end.queued = end.waker = NO_CONTEXT;
			if (copy_thread(merger, &end.thread) || ARRAY_PUSH(merger->into->list, end))
				return -ENOMEM;
		}
		event.context = event.queued;
		event.start_ns = event.wake_ns;
		event.weight = 0;
		event.flags &= ~EVENT_START_IS_UNKNOWN;
	}
	if (event.context == NO_CONTEXT && !(event.flags & EVENT_BEGAN_EARLIER))
		return 0;
	if (event.context == NO_CONTEXT && (event.flags & EVENT_IS_UNFINISHED))
		event.waker = NO_CONTEXT;
	return copy_thread(merger, &event.thread) ?: copy_whole(merger, &event.waker) ?: ARRAY_PUSH(merger->into->list, event);
}

static bool changes_contexts(const struct profile_filter *filter)
{
	return filter && (profile_filter_narrows(filter) || filter->hide_frames || filter->hidden || filter->idle_in ||
			  filter->busy_in);
}

int events_merge(struct events *into, const struct events *from, const struct profile_filter *filter,
		 events_relabeler *relabel)
{
	CLEANUP(merger_release) struct merger merger = { .into = into, .from = from };

	merger.threads = numbers_not_yet(from->threads.count);
	merger.whole = numbers_not_yet(from->contexts.count);
	if (!merger.threads || !merger.whole || copier_init(&merger.copier, into->profile, from->profile))
		return -ENOMEM;

	int err = changes_contexts(filter) ? copy_filtered(&merger, filter, relabel) : 0;
	for (size_t i = 0; !err && i < from->list.count; i++)
		err = copy_event(&merger, from->list.items[i]);
	for (size_t i = 0; !err && i < from->coverage.count; i++)
		err = ARRAY_PUSH(into->coverage, from->coverage.items[i]);
	return err;
}

static int compare_longest_first(const void *left, const void *right)
{
	uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
	return (one < other) - (one > other);
}

static uint64_t stall_ns(const struct events *events, const struct event *event)
{
	struct event stall;
	return events_stall_of(events, event, &stall) ? stall.end_ns - stall.start_ns : 0;
}

int64_t events_keep_longest(struct events *events, size_t count)
{
	CLEANUP(free) uint64_t *lengths = reallocarray(NULL, events->list.count + 1, sizeof(*lengths));
	size_t stalls = 0, kept = 0;

	if (!lengths)
		return -ENOMEM;
	ARRAY_FOREACH(event, events->list)
		if ((lengths[stalls] = stall_ns(events, event)))
			stalls++;
	qsort(lengths, stalls, sizeof(*lengths), compare_longest_first);

	uint64_t dropped_ns = stalls > count ? lengths[count] : 0;
	size_t ties = 0;
	while (dropped_ns && ties < count && lengths[count - 1 - ties] == dropped_ns)
		ties++;
	ARRAY_FOREACH(event, events->list) {
		uint64_t length_ns = stall_ns(events, event);
		bool is_kept_tie = ties && length_ns == dropped_ns;
		ties -= is_kept_tie;
		if (length_ns > dropped_ns || is_kept_tie)
			events->list.items[kept++] = *event;
	}
	events->list.count = kept;
	return (int64_t)(dropped_ns + NS_PER_US);
}
