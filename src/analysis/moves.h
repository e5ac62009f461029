/* Tells weight that only moved from weight that grew, for the regression gate.
 *
 * A refactoring changes which functions there are and who calls them. So each stack is reduced to what both sides have
 * in common, and the weight of what was left out goes to the nearest caller that is left:
 *
 *     base  main;parse 100                             main 100
 *     new   main;parse_v2 40, main;parse_v2;lex 60     main 100
 *
 * Here parse_v2 and lex are new, but their weight went to main, and that did not grow. */
#pragma once

#include "analysis/function_weights.h"
#include "base/table.h"

struct moves {
	/* One for each run, the base runs first. They share their names. */
	const struct function_weights *runs;
	size_t run_count;
	size_t base_count;
	/* The number after the last function's stands for the caller of a stack's first frame. */
	uint32_t root;
	/* In the reduced stacks: root + 1 for each run. */
	struct function_weight *kept;
	/* Who was given whose weight in the new runs. */
	struct table handovers;
};

/* The runs must outlive it. Release it in any case. */
int moves_find(struct moves *moves, const struct function_weights *runs, size_t run_count, size_t base_count);
void moves_release_cleanup(struct moves *moves);

/* Both fill in one weight for each run, self or total, in the reduced stacks. The first gives the function's own;
 * the second the sum of the callers that were given weight of it, and returns false if there are none. */
void moves_own_weights(const struct moves *moves, uint32_t function, bool is_self, double *ret);
bool moves_caller_weights(const struct moves *moves, uint32_t function, bool is_self, double *ret);
