#include "store/window.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "events/matching.h"
#include "profile/merge.h"

#define LOST_FRAME "[lost]"
#define METADATA_BYTES (8 * KIB)
#define SHRUNK_STALLS 20
#define SPREAD_NOTE "The disk took no writes for long: to save memory, samples are spread over the window."

void window_release(struct window *window)
{
	metadata_free(window->metadata);
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		profile_free(window->profiles[kind]);
	profile_free(window->running);
	event_file_release(&window->events);
	events_free(window->fresh_events);
	*window = (struct window){ 0 };
}

static void replace(struct window *window, struct window *replacement)
{
	window_release(window);
	*window = TAKE_OR(*replacement, (struct window){ 0 });
}

int window_pack_events(struct window *window)
{
	CLEANUP(events_free) struct events *events = TAKE(window->fresh_events);
	const struct profile *judged[] = { window->profiles[KIND_WALL] ?: window->profiles[KIND_OFFCPU],
					   window->profiles[KIND_WAKERS], window->profiles[KIND_LOCKS] };

	if (!events)
		return 0;
	return events_copy_activity(events, judged, judged[0] ? 1 : LENGTH(judged))
		       ?: event_file_encode(events, &window->events);
}

uint64_t window_length_ns(const struct window *window)
{
	return window->metadata ? metadata_length_ns(window->metadata) : 0;
}

size_t window_bytes(const struct window *window)
{
	size_t bytes = window->metadata ? METADATA_BYTES + window->events.size : 0;
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		if (window->profiles[kind])
			bytes += profile_bytes(window->profiles[kind]);
	return bytes + (window->running ? profile_bytes(window->running) : 0);
}

static bool measure_alike(const struct profile *first, const struct profile *second)
{
	if (!first || !second)
		return first == second;

	const struct description *one = profile_description(first), *other = profile_description(second);
	return one->rate_hz == other->rate_hz && one->period_ns == other->period_ns &&
	       one->period_events == other->period_events && one->is_level == other->is_level &&
	       !strcmp(one->event, other->event);
}

bool window_can_merge(const struct window *earlier, const struct window *later)
{
	if (!metadata_follows(earlier->metadata, later->metadata))
		return false;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		if (!measure_alike(earlier->profiles[kind], later->profiles[kind]))
			return false;
	return true;
}

/* Leaves *ret alone unless both are there: a profile of half the time would pass for one of all of it. */
static int merge_profiles(const struct profile *earlier, const struct profile *later, struct profile **ret)
{
	if (!earlier || !later)
		return 0;

	const struct description *first = profile_description(earlier);
	int err = profile_new(NULL, ret) ?: first->is_level ? 0 : profile_merge(*ret, earlier, NULL, NULL);
	err = err ?: profile_merge(*ret, later, NULL, NULL);
	if (err)
		return err;
	/* Only the later of two levels is kept, and it now ends the longer window. */
	if (first->is_level) {
		profile_edit_description(*ret)->start_ns = first->start_ns;
		profile_edit_description(*ret)->duration_ns += first->duration_ns;
	}
	profile_compact(*ret);
	return 0;
}

int window_merge(struct window *into, struct window *later)
{
	CLEANUP(window_release) struct window sum = { 0 };
	int err = metadata_merge(into->metadata, later->metadata, &sum.metadata);
	for (enum kind kind = KIND_CPU; !err && kind < KIND_COUNT; kind++)
		err = merge_profiles(into->profiles[kind], later->profiles[kind], &sum.profiles[kind]);
	if (!err)
		err = merge_profiles(into->running, later->running, &sum.running);
	if (!err)
		err = event_file_append(&sum.events, &into->events) ?: event_file_append(&sum.events, &later->events);
	if (err)
		return err;

	replace(into, &sum);
	window_release(later);
	return 0;
}

static int compare_heaviest_first(const void *left, const void *right)
{
	uint64_t one = ((const struct sample *)left)->weight, other = ((const struct sample *)right)->weight;
	return (one < other) - (one > other);
}

static bool is_lost(const struct profile *profile, const struct sample *sample)
{
	struct stack stack = profile_stack(profile, sample->stack);
	for (size_t i = 0; i < stack.depth; i++)
		if (!strcmp(profile_frame(profile, stack.frames[i]).name, LOST_FRAME))
			return true;
	return false;
}

static int add_spread(struct profile *profile, struct sample sample)
{
	const struct description *description = profile_description(profile);
	sample.second = description->start_ns / NS_PER_SECOND;
	sample.span =
		(MAX(description->end_ns, description->start_ns) + NS_PER_SECOND - 1) / NS_PER_SECOND - sample.second;
	return profile_add_sample(profile, &sample);
}

static int copy_sample(struct profile *into, const struct profile *from, struct sample sample)
{
	struct stack stack = profile_stack(from, sample.stack);
	CLEANUP(free) uint32_t *frames = calloc(stack.depth + 1, sizeof(*frames));
	if (!frames)
		return -ENOMEM;

	for (size_t i = 0; i < stack.depth; i++) {
		struct frame frame = profile_frame(from, stack.frames[i]);
		int err = profile_add_frame(into, &frame, &frames[i]);
		if (err)
			return err;
	}

	struct label labels[PROFILE_MAX_LABELS];
	size_t label_count = profile_labels(from, sample.labels, labels);
	return profile_add_stack(into, frames, stack.depth, &sample.stack)
		       ?: profile_add_labels(into, labels, label_count, &sample.labels)
		       ?: add_spread(into, sample);
}

static int add_lost(struct profile *profile, uint64_t weight)
{
	struct sample sample = { .labels = PROFILE_NO_LABELS, .weight = weight };
	uint32_t frame;
	return profile_add_frame(profile, &(struct frame){ .name = LOST_FRAME, .type = FRAME_MARKER }, &frame)
		       ?: profile_add_stack(profile, &frame, 1, &sample.stack)
		       ?: add_spread(profile, sample);
}

/* `newly_lost` grows by the weight that gave up its stack here. */
static int keep_heaviest(struct profile *into, const struct profile *from, size_t max_bytes, uint64_t *newly_lost)
{
	CLEANUP(profile_free) struct profile *timeless = NULL;
	int err = profile_new(NULL, &timeless)
			  ?: profile_merge(timeless, from, &(struct profile_filter){ .drop_time = true }, NULL);
	if (err)
		return err;

	profile_compact(timeless);
	size_t count = profile_sample_count(timeless);
	if (!count)
		return 0;

	CLEANUP(free) struct sample *samples = calloc(count, sizeof(*samples));
	if (!samples)
		return -ENOMEM;
	memcpy(samples, profile_samples(timeless), count * sizeof(*samples));
	qsort(samples, count, sizeof(*samples), compare_heaviest_first);

	size_t kept = 0;
	for (; !err && kept < count && (!kept || profile_bytes(into) < max_bytes); kept++)
		err = copy_sample(into, timeless, samples[kept]);
	for (size_t i = kept; i < count; i++)
		if (!is_lost(timeless, &samples[i]))
			*newly_lost += samples[i].weight;
	return err ?: add_lost(into, profile_total(from) - profile_total(into));
}

int window_shrink(struct window *window, size_t max_bytes)
{
	CLEANUP(window_release) struct window small = { 0 };
	double share = (double)max_bytes / (double)window_bytes(window);

	int err = metadata_copy(window->metadata, &small.metadata) ?: notes_add(&small.metadata->notes, SPREAD_NOTE);
	for (enum kind kind = KIND_CPU; !err && kind < KIND_COUNT; kind++) {
		const struct profile *large = window->profiles[kind];
		if (!large)
			continue;

		uint64_t lost = 0;
		err = profile_new(profile_description(large), &small.profiles[kind])
			      ?: keep_heaviest(small.profiles[kind], large, (size_t)((double)profile_bytes(large) * share), &lost)
			      ?: metadata_add_lost(small.metadata, kind, "unwritten", lost);
		if (!err)
			profile_edit_description(small.profiles[kind])->whole_share =
				small.metadata->kinds[kind].whole_share;
	}
	if (!err)
		err = event_file_append(&small.events, &window->events)
			      ?: event_file_thin(&small.events, SHRUNK_STALLS);
	if (!err)
		replace(window, &small);
	return err;
}
