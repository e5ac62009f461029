#include "analysis/function_weights.h"

#include <string.h>

void function_weights_release_cleanup(struct function_weights *tally)
{
	free(tally->function_of_frame);
	free(tally->weights);
}

static int number_function(struct function_weights *tally, uint32_t frame_id)
{
	struct frame frame = profile_frame(tally->profile, frame_id);
	const char *suffix = frame.type == FRAME_INLINED ? "" : frame_suffix(frame.type);
	CLEANUP(free) char *name = malloc(strlen(frame.name) + strlen(suffix) + 1);

	if (!name)
		return -ENOMEM;
	size_t length = stpcpy(stpcpy(name, frame.name), suffix) - name;
	return intern_add(tally->names, name, length, &tally->function_of_frame[frame_id]);
}

int function_weights_make(struct function_weights *tally, const struct profile *profile, struct intern *names)
{
	const struct sample *samples = profile_samples(profile);

	*tally = (struct function_weights){ .profile = profile, .names = names };
	tally->function_of_frame = calloc(profile_frame_count(profile) + 1, sizeof(uint32_t));
	if (!tally->function_of_frame)
		return -ENOMEM;
	for (size_t id = 0; id < profile_frame_count(profile); id++) {
		int err = number_function(tally, id);
		if (err)
			return err;
	}

	tally->weights = calloc(intern_count(names) + 1, sizeof(*tally->weights));
	CLEANUP(free) size_t *last_sample = calloc(intern_count(names) + 1, sizeof(*last_sample));
	if (!tally->weights || !last_sample)
		return -ENOMEM;
	tally->count = intern_count(names);

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct stack stack = profile_stack(profile, samples[i].stack);
		for (size_t depth = 0; depth < stack.depth; depth++) {
			uint32_t function = tally->function_of_frame[stack.frames[depth]];
			if (last_sample[function] != i + 1)
				tally->weights[function].total += samples[i].weight;
			last_sample[function] = i + 1;
			if (depth + 1 == stack.depth)
				tally->weights[function].self += samples[i].weight;
		}
	}
	return 0;
}

const char *function_weights_name(const struct function_weights *tally, uint32_t function)
{
	return intern_get(tally->names, function);
}

struct function_weight function_weights_weight(const struct function_weights *tally, uint32_t function)
{
	return function < tally->count ? tally->weights[function] : (struct function_weight){ 0 };
}

struct ordering {
	const struct function_weights *tally;
	enum function_weights_order order;
};

static int compare_functions(const void *left_id, const void *right_id, void *context)
{
	const struct ordering *ordering = context;
	uint32_t left = *(const uint32_t *)left_id, right = *(const uint32_t *)right_id;
	const struct function_weight *weights = ordering->tally->weights;
	int by_self = (weights[left].self < weights[right].self) - (weights[left].self > weights[right].self);
	int by_total = (weights[left].total < weights[right].total) - (weights[left].total > weights[right].total);

	if (by_self && (ordering->order == TALLY_BY_SELF || !by_total))
		return by_self;
	return by_total ? by_total
			: strcmp(function_weights_name(ordering->tally, left),
				 function_weights_name(ordering->tally, right));
}

uint32_t *function_weights_sorted(const struct function_weights *tally, enum function_weights_order order)
{
	uint32_t *functions = calloc(tally->count + 1, sizeof(*functions));

	if (!functions)
		return NULL;
	for (size_t i = 0; i < tally->count; i++)
		functions[i] = i;
	qsort_r(functions, tally->count, sizeof(*functions), compare_functions, &(struct ordering){ tally, order });
	return functions;
}
