/* What a window's metadata says before any figure is known: when, where and how it was recorded. */
#pragma once

#include <jansson.h>

#include "options/plan.h"

struct window_facts {
	/* Unix time. */
	uint64_t start_ns;
	uint64_t end_ns;
	/* The largest step that each source had. */
	uint64_t steps[SOURCE_WEIGHTED];
};

/* NULL without memory. */
json_t *describe_window(const struct options *options, const struct plan *plan, const struct window_facts *facts);
