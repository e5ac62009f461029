/* The heaviest functions of a flat profile. */
#pragma once

#include <stdio.h>

#include "analysis/function_weights.h"

struct top_options {
	enum function_weights_order order;
	/* 0 for all. */
	size_t limit;
	bool json;
	/* Then `order` is not used, and the profile need not be flat. */
	bool by_site;
};

int top_write(const struct profile *profile, const struct top_options *options, FILE *stream);
