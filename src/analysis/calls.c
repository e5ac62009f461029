#include "analysis/calls.h"

#include <string.h>

#include "base/table.h"

struct pair {
	uint32_t caller;
	uint32_t callee;
};

struct counted_call {
	struct call call;
	const struct sample *last_sample;
};

static int count_sample(const struct function_weights *tally, const bool *chosen, enum call_scope scope,
			const struct sample *sample, struct table *table)
{
	struct stack stack = profile_stack(tally->profile, sample->stack);
	const uint32_t *caller_frame = NULL;

	for (const uint32_t *frame = stack.frames; frame < stack.frames + stack.depth; frame++) {
		uint32_t callee = tally->function_of_frame[*frame];
		if (scope == CALLS_AMONG && !chosen[callee])
			continue;

		struct pair pair = { caller_frame ? tally->function_of_frame[*caller_frame] : callee, callee };
		if (caller_frame && (chosen[pair.caller] || chosen[pair.callee])) {
			struct counted_call *counted = table_insert(table, &pair, NULL);
			if (!counted)
				return -ENOMEM;
			counted->call.caller = pair.caller;
			counted->call.callee = pair.callee;
			counted->call.direct |= caller_frame + 1 == frame;
			counted->call.weight += counted->last_sample == sample ? 0 : sample->weight;
			counted->last_sample = sample;
		}
		caller_frame = frame;
	}
	return 0;
}

static int compare_calls(const void *left_pointer, const void *right_pointer, void *tally)
{
	const struct call *left = left_pointer, *right = right_pointer;

	if (left->weight != right->weight)
		return left->weight > right->weight ? -1 : 1;
	if (left->caller != right->caller)
		return strcmp(function_weights_name(tally, left->caller), function_weights_name(tally, right->caller));
	return strcmp(function_weights_name(tally, left->callee), function_weights_name(tally, right->callee));
}

int calls_collect(const struct function_weights *tally, const bool *chosen, enum call_scope scope, call_list *calls)
{
	CLEANUP(table_release) struct table table = TABLE_OF(struct pair, struct counted_call);

	for (size_t i = 0; i < profile_sample_count(tally->profile); i++)
		if (count_sample(tally, chosen, scope, &profile_samples(tally->profile)[i], &table))
			return -ENOMEM;
	TABLE_FOREACH(struct counted_call, counted, &table)
		if (ARRAY_PUSH(*calls, counted->call))
			return -ENOMEM;
	if (calls->count)
		qsort_r(calls->items, calls->count, sizeof(struct call), compare_calls, (void *)tally);
	return 0;
}
