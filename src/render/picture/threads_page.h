/* A lane for each thread, as a page that needs nothing else. */
#pragma once

#include <stdio.h>

#include "events/events.h"
#include "profile/merge.h"

/* The types of events that it draws. */
#define THREADS_EVENT_TYPES (1U << EVENT_WAIT | 1U << EVENT_RUN | 1U << EVENT_SAMPLE)

struct threads_options {
	/* What chose the events, and the same in words, or "". */
	const struct profile_filter *filter;
	const char *filters;
	/* These two may be NULL. */
	const char *title;
	const char *left_out;
	/* Of the event_limit, if there was one. */
	uint64_t step_ns;
	/* Only the data that the page would hold; see web/types.js. */
	bool data_only;
};

/* The events must be finished. Flushes the stream. */
int threads_page_write(const struct events *events, const struct threads_options *options, FILE *stream);
