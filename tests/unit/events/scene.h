/* Events that a test writes down, in microseconds from NOON_NS. */
#pragma once

#include <string.h>

#include "base/clock.h"
#include "events/file.h"
#include "profile/labels.h"
#include "unit.h"

#define NOON_NS (UINT64_C(1772366400) * NS_PER_SECOND)
#define MS 1000
#define EVERYTHING (EVENTS_HAVE_SAMPLES | EVENTS_HAVE_WAITS | EVENTS_HAVE_WAKERS)

static inline uint64_t at(uint64_t us)
{
	return NOON_NS + us * NS_PER_US;
}

static inline struct events *scene_new(uint64_t start_us, uint64_t end_us, unsigned contents)
{
	struct events *events;

	assert_int_equal(events_new(&events), 0);
	assert_int_equal(ARRAY_PUSH(events->coverage, (struct event_coverage){ at(start_us), at(end_us), contents,
									       .sample_period_ns = 10 * NS_PER_MS,
									       .step_ns = NS_PER_MS }),
			 0);
	return events;
}

/* `folded` is a stack as in a folded line. `reason` is NULL for running, and "event" is idle. */
static inline struct sample describe(struct profile *profile, uint32_t tid, const char *folded, const char *reason)
{
	char number[16];
	snprintf(number, sizeof(number), "%u", tid);
	const struct label labels[] = {
		{ "tid", number },
		{ "process", number },
		{ "reason", reason },
		{ "state", !reason                      ? "running"
			   : strcmp(reason, "cpu") != 0 ? "sleeping"
							: "runnable" },
		{ "activity", !reason                        ? "running"
			      : strcmp(reason, "event") != 0 ? "stalled"
							     : "idle" },
	};
	struct sample sample = { 0 };
	uint32_t frames[16];
	size_t depth = 0;

	for (size_t length; (length = strcspn(folded, ";")); folded += length + !!folded[length])
		assert_int_equal(profile_add_folded_frame(profile, folded, length, &frames[depth++]), 0);
	assert_int_equal(profile_add_stack(profile, frames, depth, &sample.stack), 0);
	assert_int_equal(profile_add_labels(profile, labels, LENGTH(labels), &sample.labels), 0);
	return sample;
}

static inline uint32_t context_in(struct events *events, uint32_t tid, const char *folded, const char *reason)
{
	struct sample sample = describe(events->profile, tid, folded, reason);
	struct event_context context = { .stack = sample.stack, .labels = sample.labels };
	uint32_t number;

	assert_int_equal(events_add_thread(events, "host", tid, tid, &context.thread), 0);
	assert_int_equal(events_add_context(events, context, &number), 0);
	return number;
}

/* The result is valid until the next one is added. */
static inline struct event *add_event(struct events *events, enum event_type type, uint32_t context, uint64_t start_us,
				      uint64_t end_us)
{
	struct event event = { at(start_us), at(end_us), at(end_us), events->contexts.items[context].thread,
			       context,      NO_CONTEXT, NO_CONTEXT, .weight = type == EVENT_SAMPLE,
			       .type = type };

	assert_int_equal(ARRAY_PUSH(events->list, event), 0);
	return &events->list.items[events->list.count - 1];
}

static inline struct event *add_wait(struct events *events, uint32_t tid, const char *folded, const char *reason,
				     uint64_t start_us, uint64_t end_us)
{
	return add_event(events, EVENT_WAIT, context_in(events, tid, folded, reason), start_us, end_us);
}

static inline struct event_file encode(struct events *events)
{
	struct event_file file = { 0 };

	assert_int_equal(events_finish(events), 0);
	assert_int_equal(event_file_encode(events, &file), 0);
	return file;
}

static inline struct events *decode(const struct event_file *file, const struct event_query *query)
{
	struct events *events;

	assert_int_equal(events_new(&events), 0);
	assert_int_equal(event_file_decode(file, query, events, NULL), 0);
	assert_int_equal(events_finish(events), 0);
	return events;
}

static inline uint64_t length_us(const struct event *event)
{
	return (event->end_ns - event->start_ns) / NS_PER_US;
}

/* A second in which five threads wait, are preempted and are sampled at random. */
static inline struct events *random_scene(uint64_t *seed)
{
	static const char *const stacks[] = { "main;serve;read", "main;serve;lock",
					      "main;serve",      "main",
					      "gc;sweep;é",      "" };
	struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	for (uint32_t tid = 1; tid <= 5; tid++)
		for (uint64_t now = next_random(seed) % MS; now < 950 * MS; now += 1 + next_random(seed) % MS) {
			const char *stack = stacks[next_random(seed) % LENGTH(stacks)];
			uint64_t choice = next_random(seed) % 8, blocked = 1 + next_random(seed) % (20 * MS),
				 queued = next_random(seed) % 50;
			if (choice < 3) {
				add_event(events, EVENT_SAMPLE, context_in(events, tid, stack, NULL), now, now)
					->weight = 1 + choice / 2;
				continue;
			}
			uint32_t queue = queued ? context_in(events, tid, stack, "cpu") : NO_CONTEXT;
			uint32_t waker = choice % 2 ? context_in(events, 1 + next_random(seed) % 7, "main;wake", NULL)
						    : NO_CONTEXT;
			struct event *wait = add_wait(events, tid, stack, choice < 6 ? "lock" : "event", now,
						      now + blocked + queued);
			wait->wake_ns = at(now + blocked);
			wait->queued = queue;
			wait->waker = waker;
			if (blocked < MS) {
				wait->flags = EVENT_IS_SAMPLED;
				wait->queued_weight = queued;
				wait->weight = MS;
			}
			now += blocked + queued;
		}
	assert_int_equal(events_finish(events), 0);
	return events;
}
