/* The call tree of a flat profile, as indented text, heaviest branch first. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct tree_options {
	/* Lighter branches are summed in one row. */
	double min_share;
	/* 0 for any. */
	size_t max_depth;
	/* From the leaves towards their callers. */
	bool reverse;
};

int tree_write(const struct profile *profile, const struct tree_options *options, FILE *stream);
