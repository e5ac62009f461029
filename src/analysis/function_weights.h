/* Self and total weight by function. A function is one whether or not it was inlined, and counts once in a stack
 * however often it recurs. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

struct function_weight {
	uint64_t self;
	uint64_t total;
};

struct function_weights {
	const struct profile *profile;
	/* Functions are numbered here. Tallies that share it can be compared by number. */
	struct intern *names;
	uint32_t *function_of_frame;
	struct function_weight *weights;
	size_t count;
};

/* The profile must be flat, and it and `names` must outlive the tally. Release it in any case. */
int function_weights_make(struct function_weights *tally, const struct profile *profile, struct intern *names);
void function_weights_release_cleanup(struct function_weights *tally);

const char *function_weights_name(const struct function_weights *tally, uint32_t function);

/* Zero for a function that only another tally has. */
struct function_weight function_weights_weight(const struct function_weights *tally, uint32_t function);

enum function_weights_order {
	TALLY_BY_SELF,
	TALLY_BY_TOTAL,
};

/* tally->count function numbers, heaviest first. NULL when out of memory. */
uint32_t *function_weights_sorted(const struct function_weights *tally, enum function_weights_order order);
