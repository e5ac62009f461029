/* Cutting a light stack short would take weight from a function such as malloc, which is heavy only as the sum of many
 * light stacks. So a light stack keeps the frames of the heavy functions and loses the others:
 *
 *     main;serve;parse_date;strdup;malloc  ->  main;serve;[thinned];malloc
 *
 * Stacks that differed only in the frames that they lost are then one. This goes in rounds, with fewer heavy functions
 * in each, until few enough stacks are left. */
#include "store/thinning/fold.h"

#include <string.h>

#include "analysis/activity/site.h"
#include "base/table.h"
#include "base/text.h"
#include "profile/labels.h"

#define FIRST_ROUND_FUNCTIONS 512
#define ROUND_DIVISOR 4
/* From here down, a function appears only once in a light stack. */
#define MAX_FUNCTIONS_WITHOUT_RECURSION 128
/* A label such as `unit` is given up so many times later than one such as `pid`. */
#define STEADY_LABEL_FACTOR 64

enum measure {
	MEASURE_SELF,
	MEASURE_TOTAL,
	MEASURE_SITE,
	MEASURE_COUNT,
};

struct function {
	uint64_t weights[MEASURE_COUNT];
	/* One more than the last sample that it was seen in. */
	size_t seen_in;
	bool is_heavy;
};

/* Copies samples into a sum. Each frame and label set is worked out once; 0 means not yet, so they count from 1. */
struct copier {
	const struct profile *from;
	struct coarse_sum *into;
	uint32_t *frames;
	uint32_t *label_sets;
	/* Set in a round of folding: the weight of each label's value, by their two texts. */
	struct table value_weights;
	uint64_t least_value_weight;
	ARRAY(uint32_t) stack;
	ARRAY(char) text;
};

struct round {
	struct copier copier;
	struct sites sites;
	bool has_sites;
	bool keeps_recursion;
	/* By the number of its name, which an inlined copy shares. */
	struct function *functions;
	uint32_t *function_of;
	size_t function_count;
};

void coarse_sum_release_cleanup(struct coarse_sum *sum)
{
	profile_free(sum->profile);
	intern_release(&sum->names);
	free(sum->frames.items);
}

static int copier_init(struct copier *copier, const struct profile *from, struct coarse_sum *into)
{
	*copier = (struct copier){
		.from = from,
		.into = into,
		.frames = calloc(profile_frame_count(from) + 1, sizeof(uint32_t)),
		.label_sets = calloc(profile_label_set_count(from) + 1, sizeof(uint32_t)),
		.value_weights = TABLE_OF(struct label, uint64_t),
	};
	if (!copier->frames || !copier->label_sets)
		return -ENOMEM;
	return into->profile ? 0 : profile_new(profile_description(from), &into->profile);
}

static void copier_release_cleanup(struct copier *copier)
{
	free(copier->frames);
	free(copier->label_sets);
	table_release(&copier->value_weights);
	free(copier->stack.items);
	free(copier->text.items);
}

/* A frame without a name keeps one address in its function, by which it can still be named later. */
static int add_frame(struct copier *copier, struct frame frame, uint32_t *ret_id)
{
	struct coarse_sum *sum = copier->into;
	const char *parts[] = { frame.name, frame.module ?: "", frame.build_id ?: "", frame.file ?: "" };
	uint32_t numbers[] = { frame.type, profile_description(copier->from)->lines ? frame.line : 0 }, index = 0;
	size_t size = sizeof(numbers);

	for (size_t i = 0; i < LENGTH(parts); i++)
		size += strlen(parts[i]) + 1;
	if (ARRAY_RESERVE(copier->text, size) || ARRAY_RESERVE(sum->frames, 1))
		return -ENOMEM;
	char *end = mempcpy(copier->text.items, numbers, sizeof(numbers));
	for (size_t i = 0; i < LENGTH(parts); i++)
		end = stpcpy(end, parts[i]) + 1;

	int err = intern_add(&sum->names, copier->text.items, size, &index);
	if (!err && index == sum->frames.count) {
		frame.line = numbers[1];
		frame.address = frame_is_unnamed(frame.name) ? frame.address : 0;
		err = profile_add_frame(sum->profile, &frame, &sum->frames.items[sum->frames.count++]);
	}
	if (!err)
		*ret_id = sum->frames.items[index];
	return err;
}

static int push_frame(struct copier *copier, uint32_t id)
{
	uint32_t copy = 0;

	if (!copier->frames[id]) {
		int err = add_frame(copier, profile_frame(copier->from, id), &copy);
		if (err)
			return err;
		copier->frames[id] = copy + 1;
	}
	return ARRAY_PUSH(copier->stack, copier->frames[id] - 1);
}

static int push_marker(struct copier *copier, const char *name)
{
	uint32_t id = 0;
	return add_frame(copier, (struct frame){ .name = name, .type = FRAME_MARKER }, &id)
		       ?: ARRAY_PUSH(copier->stack, id);
}

static bool is_light(const struct copier *copier, const struct label *label)
{
	const uint64_t *weight = table_find(&copier->value_weights, label);
	enum label_id id = label_find(label->key);

	if (!weight || id == LABEL_STATE || id == LABEL_ACTIVITY || id == LABEL_REASON || id == LABEL_EVIDENCE)
		return false;
	return *weight < copier->least_value_weight / (label_is_steady(id) ? STEADY_LABEL_FACTOR : 1);
}

static int copy_labels(struct copier *copier, uint32_t id, uint32_t *ret_id)
{
	struct label labels[PROFILE_MAX_LABELS];

	if (!copier->label_sets[id]) {
		bool keeps_tid = strstr(profile_description(copier->from)->group_by, label_names[LABEL_TID]);
		size_t count = profile_labels(copier->from, id, labels);
		for (size_t i = 0; i < count; i++) {
			if (!keeps_tid && label_find(labels[i].key) == LABEL_TID)
				labels[i].value = NULL;
			else if (is_light(copier, &labels[i]))
				labels[i].value = LABEL_OVERFLOW;
		}
		int err = profile_add_labels(copier->into->profile, labels, count, ret_id);
		if (err)
			return err;
		copier->label_sets[id] = *ret_id + 1;
	}
	*ret_id = copier->label_sets[id] - 1;
	return 0;
}

/* With the frames that have been pushed. */
static int add_sample(struct copier *copier, struct sample sample)
{
	struct profile *into = copier->into->profile;

	sample.second = sample.span = 0;
	return profile_add_stack(into, copier->stack.items, TAKE_OR(copier->stack.count, 0), &sample.stack)
		       ?: copy_labels(copier, sample.labels, &sample.labels) ?: profile_add_sample(into, &sample);
}

static int copy_whole(struct copier *copier, const struct sample *sample)
{
	struct stack stack = profile_stack(copier->from, sample->stack);
	int err = 0;

	for (size_t i = 0; i < stack.depth && !err; i++)
		err = push_frame(copier, stack.frames[i]);
	return err ?: add_sample(copier, *sample);
}

int coarse_sum_add(struct coarse_sum *sum, const struct profile *profile)
{
	CLEANUP(copier_release) struct copier copier = { 0 };

	int err = copier_init(&copier, profile, sum);
	for (size_t i = 0; i < profile_sample_count(profile) && !err; i++)
		err = copy_whole(&copier, &profile_samples(profile)[i]);
	return err;
}

static void round_release_cleanup(struct round *round)
{
	copier_release_cleanup(&round->copier);
	sites_release_cleanup(&round->sites);
	free(round->functions);
	free(round->function_of);
}

static int number_functions(struct round *round)
{
	const struct profile *profile = round->copier.from;
	CLEANUP(intern_release) struct intern names = { 0 };
	size_t count = profile_frame_count(profile);

	round->function_of = calloc(count + 1, sizeof(*round->function_of));
	round->functions = calloc(count + 1, sizeof(*round->functions));
	if (!round->function_of || !round->functions)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const char *name = profile_frame(profile, i).name;
		if (intern_add(&names, name, strlen(name), &round->function_of[i]))
			return -ENOMEM;
	}
	round->function_count = intern_count(&names);
	return 0;
}

static struct function *function_at(const struct round *round, struct stack stack, size_t index)
{
	return &round->functions[round->function_of[stack.frames[index]]];
}

static size_t find_site(struct round *round, struct stack stack)
{
	struct stack waiter = stack_of_waiter(round->copier.from, stack);
	size_t site = round->has_sites ? sites_find(&round->sites, waiter) : waiter.depth;

	return site < waiter.depth ? site + (waiter.frames - stack.frames) : stack.depth;
}

static int weigh(struct round *round)
{
	const struct profile *profile = round->copier.from;
	struct label labels[PROFILE_MAX_LABELS];

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		const struct sample *sample = &profile_samples(profile)[i];
		struct stack stack = profile_stack(profile, sample->stack);
		size_t site = find_site(round, stack);

		for (size_t j = 0; j < stack.depth; j++) {
			struct function *function = function_at(round, stack, j);
			if (sites_origin(&round->sites, stack.frames[j]) == CODE_MARKER)
				continue;
			function->weights[MEASURE_TOTAL] +=
				TAKE_OR(function->seen_in, i + 1) == i + 1 ? 0 : sample->weight;
			function->weights[MEASURE_SELF] += j + 1 == stack.depth ? sample->weight : 0;
			function->weights[MEASURE_SITE] += j == site ? sample->weight : 0;
		}
		for (size_t j = profile_labels(profile, sample->labels, labels); j--;) {
			uint64_t *weight = table_insert(&round->copier.value_weights, &labels[j], NULL);
			if (!weight)
				return -ENOMEM;
			*weight += sample->weight;
		}
	}
	return 0;
}

static int compare_heaviest_first(const void *left, const void *right)
{
	uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
	return (one < other) - (one > other);
}

/* The weight that at most `rank` of them exceed. It sorts them. */
static uint64_t weight_at_rank(uint64_t *weights, size_t count, size_t rank)
{
	qsort(weights, count, sizeof(*weights), compare_heaviest_first);
	return rank < count ? weights[rank] : 0;
}

static void mark_heavy(struct round *round, size_t count, uint64_t *scratch)
{
	for (enum measure measure = 0; count && measure < MEASURE_COUNT; measure++) {
		for (size_t i = 0; i < round->function_count; i++)
			scratch[i] = round->functions[i].weights[measure];
		/* A chain of callers often weighs the same, and ties with the last place are kept if there are not
		 * many. */
		uint64_t last = weight_at_rank(scratch, round->function_count, count - 1);
		bool keeps_ties = last && (ROUND_DIVISOR * count >= round->function_count ||
					   scratch[ROUND_DIVISOR * count] < last ||
					   last * count > profile_total(round->copier.from));
		for (size_t i = 0; i < round->function_count; i++)
			round->functions[i].is_heavy |= round->functions[i].weights[measure] + keeps_ties > last;
	}
	for (size_t i = 0; i < round->function_count; i++)
		round->functions[i].seen_in = 0;
}

static int copy_folded(struct round *round, const struct sample *sample, size_t number)
{
	struct copier *copier = &round->copier;
	struct stack stack = profile_stack(copier->from, sample->stack);
	size_t site = find_site(round, stack);
	const char *gap = NULL;
	int err = 0;

	for (size_t i = 0; i < stack.depth && !err; i++) {
		struct frame frame = profile_frame(copier->from, stack.frames[i]);
		struct function *function = function_at(round, stack, i);
		bool is_marker = frame.type == FRAME_MARKER,
		     is_gap = is_marker && text_starts_with(frame.name, FRAME_THINNED_PREFIX);
		bool is_repeat = TAKE_OR(function->seen_in, number) == number && !round->keeps_recursion && i != site &&
				 i + 1 < stack.depth;

		if (is_gap || (!is_marker && (!function->is_heavy || is_repeat))) {
			gap = i == site ? FRAME_THINNED_SITE : gap ?: FRAME_THINNED;
			continue;
		}
		err = (gap ? push_marker(copier, TAKE(gap)) : 0) ?: push_frame(copier, stack.frames[i]);
	}
	return err ?: (gap ? push_marker(copier, gap) : 0) ?: add_sample(copier, *sample);
}

static int fold_once(struct coarse_sum *sum, const struct fold_limits *limits, size_t functions)
{
	const struct profile *from = sum->profile;
	const struct sample *samples = profile_samples(from);
	size_t count = profile_sample_count(from);
	enum kind kind = profile_description(from)->kind;
	CLEANUP(coarse_sum_release) struct coarse_sum folded = { 0 };
	CLEANUP(free) uint64_t *scratch = calloc(MAX(count, profile_frame_count(from)) + 1, sizeof(*scratch));
	CLEANUP(round_release)
	struct round round = {
		.sites.profile = from,
		.has_sites = kind_info(kind)->unit == UNIT_MICROSECONDS,
		.keeps_recursion = functions > MAX_FUNCTIONS_WITHOUT_RECURSION,
	};

	int err = !scratch ? -ENOMEM : copier_init(&round.copier, from, &folded) ?: number_functions(&round) ?: weigh(&round);
	if (err)
		return err;
	round.copier.least_value_weight = (uint64_t)(limits->label_share * (double)profile_total(from));
	mark_heavy(&round, functions, scratch);

	/* Half of the room is for the heaviest stacks as they are, and half for what the others become. */
	for (size_t i = 0; i < count; i++)
		scratch[i] = samples[i].weight;
	uint64_t light_weight = weight_at_rank(scratch, count, limits->stacks / 2);
	for (size_t i = 0; i < count && !err; i++)
		err = samples[i].weight > light_weight ? copy_whole(&round.copier, &samples[i])
						       : copy_folded(&round, &samples[i], i + 1);
	if (err)
		return err;

	profile_compact(folded.profile);
	folded = TAKE_OR(*sum, folded);
	return 0;
}

int coarse_sum_fold(struct coarse_sum *sum, const struct fold_limits *limits)
{
	int err = 0;

	profile_compact(sum->profile);
	/* The first round drops no function, and so shows whether giving up light labels is enough. */
	for (size_t functions = SIZE_MAX; !err && profile_sample_count(sum->profile) > limits->stacks;) {
		err = fold_once(sum, limits, MIN(functions, profile_frame_count(sum->profile) + FIRST_ROUND_FUNCTIONS));
		if (functions <= limits->functions)
			break;
		functions = MAX(MIN(functions / ROUND_DIVISOR, FIRST_ROUND_FUNCTIONS), limits->functions);
	}
	return err;
}

double fold_share(const struct profile *profile)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct stack stack = profile_stack(profile, profile_samples(profile)[i].stack);
		bool is_folded = false;
		for (size_t j = 0; j < stack.depth && !is_folded; j++)
			is_folded =
				text_starts_with(profile_frame(profile, stack.frames[j]).name, FRAME_THINNED_PREFIX);
		weight += is_folded ? profile_samples(profile)[i].weight : 0;
	}
	return weight ? (double)weight / (double)profile_total(profile) : 0;
}
