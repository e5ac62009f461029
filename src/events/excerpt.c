#include "events/excerpt.h"

#include <math.h>
#include <string.h>

#include "events/matching.h"
#include "profile/labels.h"

#define UNSAMPLED_FRAME "[unsampled]"
#define LOST_FRAME "[lost]"

/* A sample, one part of a wait, or the time between two waits. */
struct part {
	uint64_t key;
	struct period period;
	double weight;
	/* How many waits began with it, and the whole length of this one. */
	double waits;
	uint64_t length_us;
};

/* Samples and events with one key. */
struct group {
	uint64_t sample_weight;
	double event_weight;
	/* The events' weight before each end of the range, and the figures of the waits within it. */
	double before_start, before_end, waits;
	uint64_t longest_us;
	/* How much of sample_weight has been laid out. */
	uint64_t laid;
};

struct matcher {
	const struct profile *profile;
	const struct events *events;
	enum kind kind;
	struct period window;
	struct match_keys event_keys;
	struct match_keys sample_keys;
	/* By context; 0 until it is needed. */
	uint64_t *context_keys;
	ARRAY(struct part) parts;
	struct table groups;
	/* By sample. NULL for weight of which only the window is known. */
	struct group **sample_groups;
};

static void matcher_release_cleanup(struct matcher *matcher)
{
	match_keys_release_cleanup(&matcher->event_keys);
	match_keys_release_cleanup(&matcher->sample_keys);
	free(matcher->context_keys);
	free(matcher->parts.items);
	table_release(&matcher->groups);
	free(matcher->sample_groups);
}

unsigned excerpt_event_types(enum kind kind)
{
	if (kind == KIND_CPU)
		return 1 << EVENT_SAMPLE;
	if (kind == KIND_WALL)
		return (1 << EVENT_TYPE_COUNT) - 1;
	return kind == KIND_OFFCPU || kind == KIND_WAKERS || kind == KIND_LOCKS ? 1 << EVENT_WAIT : 0;
}

static uint64_t key_of(struct matcher *matcher, uint32_t context)
{
	const struct event_context *own = &matcher->events->contexts.items[context];

	if (!matcher->context_keys[context])
		matcher->context_keys[context] = match_key(
			&matcher->event_keys, profile_stack(matcher->events->profile, own->stack), own->labels);
	return matcher->context_keys[context];
}

/* A thread that had no sample in the window ran at some time when it did not wait. */
static uint64_t unsampled_key(uint64_t tid)
{
	return hash_bytes(&tid, sizeof(tid));
}

static int add_part(struct matcher *matcher, struct part part)
{
	part.period.start_ns = MAX(part.period.start_ns, matcher->window.start_ns);
	part.period.end_ns = MIN(part.period.end_ns, matcher->window.end_ns);
	/* Rounding to the microsecond can put an event just outside its window. */
	if (part.period.end_ns <= part.period.start_ns) {
		part.period.start_ns = MIN(part.period.start_ns, matcher->window.end_ns - 1);
		part.period.end_ns = part.period.start_ns + 1;
	}
	if (part.weight < 0)
		part.weight = (double)(part.period.end_ns - part.period.start_ns) / NS_PER_US;

	struct group *group = table_insert(&matcher->groups, &part.key, NULL);
	if (!group)
		return -ENOMEM;
	group->event_weight += part.weight;
	return ARRAY_PUSH(matcher->parts, part);
}

/* An exact part weighs what of it lies in the window. */
static int add_wait_part(struct matcher *matcher, const struct event *wait, uint64_t key, struct period period,
			 uint32_t weight)
{
	struct part part = { key, period, -1,
			     period.start_ns >= matcher->window.start_ns || !(wait->flags & EVENT_BEGAN_EARLIER),
			     (period.end_ns - period.start_ns) / NS_PER_US };

	if (wait->flags & EVENT_IS_SAMPLED) {
		part.weight = weight;
		part.waits = weight / (double)MAX(part.length_us, 1);
	}
	return add_part(matcher, part);
}

static int add_wait(struct matcher *matcher, const struct event *wait)
{
	bool has_wakers = matcher->kind == KIND_WAKERS || matcher->kind == KIND_LOCKS;
	uint64_t key = key_of(matcher, wait->context);
	int err = 0;

	if (has_wakers && wait->waker != NO_CONTEXT)
		key = match_key_with_waker(&matcher->event_keys, key, events_stack(matcher->events, wait->waker), true);
	if (wait->context != wait->queued)
		err = add_wait_part(matcher, wait, key, (struct period){ wait->start_ns, wait->wake_ns }, wait->weight);
	if (!err && wait->queued != NO_CONTEXT)
		err = add_wait_part(matcher, wait, key_of(matcher, wait->queued),
				    (struct period){ wait->wake_ns, wait->end_ns }, wait->queued_weight);
	return err;
}

static int add_awake_time(struct matcher *matcher, const struct event_thread *thread, uint64_t from_ns, uint64_t to_ns)
{
	if (matcher->kind != KIND_WALL || to_ns <= from_ns)
		return 0;
	return add_part(matcher, (struct part){ unsampled_key(thread->tid), { from_ns, to_ns }, .weight = -1 });
}

static int add_thread(struct matcher *matcher, const struct event_thread *thread)
{
	const struct event *event = matcher->events->list.items + thread->first, *end = event + thread->count;
	uint64_t awake_ns = thread->count ? matcher->window.start_ns : UINT64_MAX;
	int err = 0;

	for (; !err && event < end; event++) {
		if (event->type == EVENT_SAMPLE)
			err = add_part(matcher, (struct part){ key_of(matcher, event->context),
							       { event->start_ns, event->start_ns + 1 },
							       .weight = event->weight });
		if (event->type == EVENT_SAMPLE || event->type == EVENT_RUN)
			continue;
		if (event->type != EVENT_BIRTH)
			err = add_awake_time(matcher, thread, awake_ns, event->start_ns);
		if (!err && event->type == EVENT_WAIT)
			err = add_wait(matcher, event);
		awake_ns = event->type == EVENT_EXIT ? UINT64_MAX : event->end_ns;
	}
	return err ?: add_awake_time(matcher, thread, awake_ns, matcher->window.end_ns);
}

static bool is_only(const struct profile *profile, struct stack stack, const char *name)
{
	return stack.depth == 1 && !strcmp(profile_frame(profile, stack.frames[0]).name, name);
}

static int find_group(struct matcher *matcher, const struct sample *sample, struct group **ret)
{
	const struct profile *profile = matcher->profile;
	struct stack stack = profile_stack(profile, sample->stack);
	bool is_unsampled = is_only(profile, stack, UNSAMPLED_FRAME);
	uint64_t tid = 0, key = match_key(&matcher->sample_keys, stack, sample->labels);
	uint64_t whole_key =
		match_key_with_waker(&matcher->sample_keys, key, match_waker_of(&matcher->sample_keys, stack), false);

	if (is_unsampled &&
	    !units_parse_count(profile_label(profile, sample->labels, label_names[LABEL_TID]) ?: "", &tid))
		key = whole_key = unsampled_key(tid);
	/* The event of a wait that was woken in a later window has no waker. */
	*ret = table_find(&matcher->groups, &whole_key) ?: table_find(&matcher->groups, &key);
	if (*ret && (*ret)->event_weight <= 0)
		*ret = NULL;
	return *ret || is_unsampled || is_only(profile, stack, LOST_FRAME) ? 0 : -ENODATA;
}

static int match(struct matcher *matcher, const struct profile *profile, const struct events *events)
{
	const struct description *description = profile_description(profile);
	const struct sample *samples = profile_samples(profile);
	bool has_lines = true;

	*matcher = (struct matcher){ profile,
				     events,
				     description->kind,
				     { description->start_ns, description->end_ns },
				     .groups = TABLE_OF(uint64_t, struct group) };
	if (!excerpt_event_types(matcher->kind) || description->end_ns <= description->start_ns)
		return -ENODATA;
	ARRAY_FOREACH(coverage, events->coverage) {
		if (coverage->threshold_ns)
			return -ENODATA;
		has_lines &= !!(coverage->contents & EVENTS_HAVE_LINES);
	}
	matcher->context_keys = calloc(events->contexts.count + 1, sizeof(uint64_t));
	matcher->sample_groups = calloc(profile_sample_count(profile) + 1, sizeof(struct group *));
	if (!matcher->context_keys || !matcher->sample_groups ||
	    match_keys_init(&matcher->event_keys, events->profile, has_lines) ||
	    match_keys_init(&matcher->sample_keys, profile, has_lines))
		return -ENOMEM;
	ARRAY_FOREACH(thread, events->threads)
		if (add_thread(matcher, thread))
			return -ENOMEM;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		if (find_group(matcher, &samples[i], &matcher->sample_groups[i]))
			return -ENODATA;
		if (matcher->sample_groups[i])
			matcher->sample_groups[i]->sample_weight += samples[i].weight;
	}
	return 0;
}

static double share_before(struct period period, uint64_t time_ns)
{
	return (double)(MIN(MAX(time_ns, period.start_ns), period.end_ns) - period.start_ns) /
	       (double)(period.end_ns - period.start_ns);
}

static void measure_range(struct matcher *matcher, struct period range)
{
	ARRAY_FOREACH(part, matcher->parts) {
		struct group *group = table_find(&matcher->groups, &part->key);
		group->before_start += part->weight * share_before(part->period, range.start_ns);
		group->before_end += part->weight * share_before(part->period, range.end_ns);
		if (part->period.start_ns >= range.end_ns || part->period.end_ns <= range.start_ns)
			continue;
		group->waits += part->period.start_ns >= range.start_ns ? part->waits : 0;
		group->longest_us = MAX(group->longest_us, part->length_us);
	}
}

static uint64_t position_of(const struct group *group, double event_weight)
{
	return event_weight >= group->event_weight
		       ? group->sample_weight
		       : (uint64_t)roundl((long double)group->sample_weight * event_weight / group->event_weight);
}

static void cut_sample(struct group *group, struct sample *sample)
{
	uint64_t from = MAX(position_of(group, group->before_start), group->laid);

	group->laid += sample->weight;
	uint64_t to = MIN(position_of(group, group->before_end), group->laid);
	sample->weight = to > from ? to - from : 0;
	if (!sample->weight || !sample->longest_us)
		return;
	sample->waits = llround(TAKE_OR(group->waits, 0));
	sample->longest_us = group->longest_us;
}

static int compare_by_second(const void *left, const void *right, void *samples)
{
	size_t one = *(const size_t *)left, other = *(const size_t *)right;
	uint32_t first = ((const struct sample *)samples)[one].second,
		 second = ((const struct sample *)samples)[other].second;

	return first != second ? (first > second) - (first < second) : (one > other) - (one < other);
}

/* A wait that was counted in the kernel is filed under the second in which it ended. */
static void move_into(struct sample *sample, struct period range)
{
	uint64_t first = range.start_ns / NS_PER_SECOND, last = (range.end_ns - 1) / NS_PER_SECOND;
	uint64_t from = MIN(MAX((uint64_t)sample->second, first), last);
	uint64_t to = MAX(MIN((uint64_t)sample->second + sample->span - 1, last), from);

	sample->second = from;
	sample->span = to - from + 1;
}

int excerpt_cut(struct profile *profile, const struct events *events, uint64_t since_ns, uint64_t until_ns)
{
	CLEANUP(matcher_release) struct matcher matcher = { 0 };
	struct description clipped = *profile_description(profile);
	size_t count = profile_sample_count(profile);

	description_clip(&clipped, since_ns, until_ns);
	struct period range = { clipped.start_ns, clipped.end_ns };
	int err = range.end_ns > range.start_ns ? match(&matcher, profile, events) : -ENODATA;
	if (err)
		return err;

	CLEANUP(free) size_t *order = calloc(count + 1, sizeof(*order));
	CLEANUP(free) struct sample *cut = calloc(count + 1, sizeof(*cut));
	if (!order || !cut)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		order[i] = i;
		cut[i] = profile_samples(profile)[i];
	}
	qsort_r(order, count, sizeof(*order), compare_by_second, cut);
	measure_range(&matcher, range);
	for (size_t i = 0; i < count; i++) {
		struct sample *sample = &cut[order[i]];
		if (matcher.sample_groups[order[i]])
			cut_sample(matcher.sample_groups[order[i]], sample);
		else
			sample->weight =
				sample_weight_between(profile_description(profile), sample, since_ns, until_ns);
		move_into(sample, range);
	}

	profile_clear_samples(profile);
	*profile_edit_description(profile) = clipped;
	for (size_t i = 0; !err && i < count; i++)
		err = profile_add_sample(profile, &cut[i]);
	return err;
}

int excerpt_visit(const struct profile *profile, const struct events *events, excerpt_visitor *visitor, void *context)
{
	CLEANUP(matcher_release) struct matcher matcher = { 0 };
	const struct sample *samples = profile_samples(profile);

	int err = match(&matcher, profile, events);
	if (err || !visitor)
		return err;
	ARRAY_FOREACH(part, matcher.parts) {
		const struct group *group = table_find(&matcher.groups, &part->key);
		if (group->sample_weight)
			visitor(part->period, part->weight * (double)group->sample_weight / group->event_weight,
				context);
	}
	for (size_t i = 0; i < profile_sample_count(profile); i++)
		if (!matcher.sample_groups[i])
			visitor(sample_period(profile_description(profile), &samples[i]), (double)samples[i].weight,
				context);
	return 0;
}
