/* Makes a profile smaller, and keeps its total and the weights of its heaviest functions. */
#pragma once

#include "profile/profile.h"

/* Sums windows without what matters only for a short time: seconds, thread IDs, and addresses within a function. */
struct coarse_sum {
	struct profile *profile;
	/* The first frame that was seen of each function, by its text. */
	struct intern names;
	ARRAY(uint32_t) frames;
};

void coarse_sum_release_cleanup(struct coarse_sum *sum);

/* The weights must be in the unit of those before. */
int coarse_sum_add(struct coarse_sum *sum, const struct profile *profile);

struct fold_limits {
	/* It stops at about this many stacks, or at more if that is what the next limit needs. */
	size_t stacks;
	/* So many of the heaviest functions, by each of self, total and site, keep exactly their weights. */
	size_t functions;
	/* A value of a label such as pid or object becomes "[other]" if it has less than this share. */
	double label_share;
};

/* Gives the lightest stacks to their callers. Each run of frames that is dropped leaves a "[thinned]" frame. */
int coarse_sum_fold(struct coarse_sum *sum, const struct fold_limits *limits);

/* The share of the weight whose stacks have lost frames. */
double fold_share(const struct profile *profile);
