/* The call graph of a flat profile, in Graphviz's DOT, with the hot path marked. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct graph_options {
	/* Functions with a smaller total are left out, and calls through them are drawn dashed. */
	double min_share;
	/* 0 for all. */
	size_t max_functions;
};

int graph_write(const struct profile *profile, const struct graph_options *options, FILE *stream);
