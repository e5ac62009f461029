/* The weight of a profile of waits, by the site of each stack. */
#pragma once

#include "profile/profile.h"

struct site_weights {
	/* Flat, with the site as each stack's only frame. */
	struct profile *all;
	struct profile *idle;
	/* 0 if the profile has no `tid` labels. */
	size_t threads;
};

/* Whether each stack of this kind ends in a state, so that its leaf says nothing. */
static inline bool site_weights_suit(enum kind kind)
{
	return kind == KIND_OFFCPU || kind == KIND_WALL;
}

/* Release it in any case. */
int site_weights_make(struct site_weights *weights, const struct profile *profile);
void site_weights_release_cleanup(struct site_weights *weights);
