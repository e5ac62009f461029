/* The heaviest functions of a flat profile. */
#pragma once

#include <stdio.h>

#include "report/tally.h"

struct top_options {
	enum tally_order order;
	/* 0 for all. */
	size_t limit;
	bool json;
};

int top_write(const struct profile *profile, const struct top_options *options, FILE *stream);
