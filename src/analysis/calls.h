/* The weight that passes from one function to another. A pair counts once in a stack, however often it recurs. */
#pragma once

#include "analysis/function_weights.h"

struct call {
	uint32_t caller;
	uint32_t callee;
	uint64_t weight;
	/* Seen at least once with nothing between the two. */
	bool direct;
};

typedef ARRAY(struct call) call_list;

static inline void call_list_release_cleanup(call_list *calls)
{
	free(calls->items);
}

enum call_scope {
	/* Calls from or to a chosen function. */
	CALLS_TOUCHING,
	/* Calls from one chosen function to the next, through any others. */
	CALLS_AMONG,
};

/* `chosen` has a flag for each function. The calls are appended, heaviest first. */
int calls_collect(const struct function_weights *tally, const bool *chosen, enum call_scope scope, call_list *calls);
