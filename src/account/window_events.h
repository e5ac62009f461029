/* One window's single events, while it is open. Times are monotonic, and stacks are not named yet. */
#pragma once

#include "abi/events.h"
#include "events/events.h"
#include "resolve/trace.h"

struct window_weights;

/* Until window_events_finish(), an event's context is that of a count whose stack has not been read yet. */
#define EVENT_IS_COUNTED (1 << 7)

/* A zeroed one is switched off. */
struct window_events {
	size_t max_events;
	/* An event's `thread` is not used, and its contexts are numbers in `entries`. */
	ARRAY(struct event) list;
	/* Each a struct entry without a time. One with a waker_name is a waker's own stack. */
	struct intern entries;
	/* A count in the kernel to its number in `counts`. */
	struct table count_numbers;
	ARRAY(struct event_count {
		uint32_t context;
		uint32_t queued;
		/* How many events it sums, less those whose times have come. */
		int64_t missing;
		uint64_t longest_ns;
	})
	counts;

	/* As in struct event_coverage. */
	uint64_t threshold_ns;
	bool has_losses;
	/* Past the budget, only every so many samples are kept. */
	uint32_t sample_stride;
	uint32_t command_tid;
};

void window_events_init(struct window_events *events, size_t max_bytes);
void window_events_release(struct window_events *events);

struct event_waker {
	const struct origin *origin;
	const struct trace *trace;
};

/* None of these can fail: an event for which there is no memory is noted as lost. A STACK_COUNTED record gives its
 * stack to the events that window_events_add_small() is told of, before or after. */
void window_events_add_sample(struct window_weights *weights, const struct stack_record *record,
			      const struct trace *trace);

/* Adds the wait as far as `end_ns`. `states` are those that are wanted, and `waker` may be NULL. */
void window_events_add_wait(struct window_weights *weights, const struct stack_record *record,
			    const struct trace *trace, const struct event_waker *waker, unsigned states,
			    uint64_t end_ns);

void window_events_add_small(struct window_weights *weights, const struct event_record *record);

/* Gives counted events their contexts. Nothing may be added afterwards. */
void window_events_finish(struct window_events *events);
