/* Events as Chrome's trace events, for Perfetto, Chrome's DevTools and speedscope. Each thread is a flame chart: a
 * frame is one slice for as long as it stays on the stack, and a wait's state is the innermost. Wake-ups are flows. */
#pragma once

#include <stdio.h>

#include "events/events.h"

struct chrome_trace_options {
	/* Slices are cut to this range; 0 leaves that end open. */
	uint64_t since_ns;
	uint64_t until_ns;
	/* No event was filtered out, so a thread was running whenever it was not in a wait. */
	bool is_complete;
	/* Nor were births and exits, as they can be where a thread changes its name. */
	bool has_whole_lives;
};

int chrome_trace_write(const struct events *events, const struct chrome_trace_options *options, FILE *stream);
