/* What a window's metadata says before any figure is known: when, where and how it was recorded. */
#pragma once

#include "options/plan.h"
#include "store/metadata.h"

struct window_facts {
	/* Unix time. */
	uint64_t start_ns;
	uint64_t end_ns;
	/* The largest step that each source had. */
	uint64_t steps[SOURCE_WEIGHTED];
};

int describe_window(const struct options *options, const struct plan *plan, const struct window_facts *facts,
		    struct metadata **ret);
