#include "analysis/check.h"

#include <math.h>
#include <string.h>

#include "analysis/moves.h"
#include "analysis/statistics.h"

/* The chance of a false alarm is divided among the tests. This much goes to the overall total, and so on. */
static const double budgets[] = { [CHECK_OVERALL] = 0.3, [CHECK_SELF] = 0.5, [CHECK_TOTAL] = 0.2 };

/* Weights are compared as logarithms; this share of the profile is added first, so that a weight may be 0. */
#define LOG_OFFSET_SHARE 0.002
/* With one run a side there is no variance to measure, so this much is assumed on top of the sampling error. */
#define ASSUMED_SPREAD 0.05
/* A count is off by up to one, even where every run gives the same. */
#define ROUNDING_VARIANCE (1.0 / 6)
#define SUPPORTING_CHANCE 0.08

struct test {
	enum check_measure measure;
	uint32_t function;
	double share;
};

struct trial {
	struct check *check;
	size_t runs;
	struct function_weights *tallies;
	struct moves moves;
	/* One of each for every run. */
	double *factors;
	double *totals;
	double *values;
	double *logs;
	double *rest_logs;
	double mean_total;
	/* The most that a weight of 1 is worth. */
	double quantum;
	ARRAY(struct test) tests;
};

static void trial_release_cleanup(struct trial *trial)
{
	for (size_t run = 0; trial->tallies && run < trial->runs; run++)
		function_weights_release_cleanup(&trial->tallies[run]);
	moves_release_cleanup(&trial->moves);
	free(trial->tallies);
	free(trial->factors);
	free(trial->totals);
	free(trial->values);
	free(trial->logs);
	free(trial->rest_logs);
	free(trial->tests.items);
}

void check_release_cleanup(struct check *check)
{
	free(check->findings.items);
	intern_release(&check->names);
}

static struct series base_of(const struct trial *trial, const double *values)
{
	return (struct series){ values, trial->check->request.base_count };
}

static struct series new_of(const struct trial *trial, const double *values)
{
	return (struct series){ values + trial->check->request.base_count, trial->check->request.new_count };
}

static double shift_of(const struct trial *trial, const double *values)
{
	return statistics_mean(new_of(trial, values)) - statistics_mean(base_of(trial, values));
}

static double variance_of(const struct trial *trial, const double *values)
{
	double scatter = statistics_scatter(base_of(trial, values)) + statistics_scatter(new_of(trial, values));
	return trial->runs > 2 ? scatter / (double)(trial->runs - 2) : 0;
}

/* Student's test, one-sided in the given direction. `level` is the weight that the logarithms are of. */
static double chance_of_shift(const struct trial *trial, const double *logs, double direction, double level)
{
	const struct check_request *request = &trial->check->request;
	double step = trial->quantum / level,
	       variance = fmax(variance_of(trial, logs), ROUNDING_VARIANCE * step * step);

	if (trial->runs == 2)
		variance += ASSUMED_SPREAD * ASSUMED_SPREAD +
			    (description_counts_samples(profile_description(request->runs[0])) ? step : 0);
	double error = sqrt(variance * (1 / (double)request->base_count + 1 / (double)request->new_count));
	return statistics_t_tail(direction * shift_of(trial, logs) / error, trial->runs - 2);
}

/* A machine that is slower for one run is slower in every function, so a function stands out more clearly against
 * the rest of its own run. But it also does that when only the rest got faster: so its own weight must have moved
 * too, and by more than the rest's. Changes trial->logs. */
static double chance_against_rest(struct trial *trial, double direction, double level, double own_chance)
{
	struct series base = base_of(trial, trial->logs), new = new_of(trial, trial->logs);
	double rank_chance = direction > 0 ? statistics_rank_tail(base, new) : statistics_rank_tail(new, base);

	if (trial->runs == 2 || fmin(own_chance, rank_chance) > SUPPORTING_CHANCE ||
	    direction * shift_of(trial, trial->logs) < -direction * shift_of(trial, trial->rest_logs))
		return 1;
	for (size_t run = 0; run < trial->runs; run++)
		trial->logs[run] -= trial->rest_logs[run];
	return chance_of_shift(trial, trial->logs, direction, level);
}

static void measure(struct trial *trial, enum check_measure measure, uint32_t function)
{
	for (size_t run = 0; run < trial->runs; run++) {
		struct function_weight weight = function_weights_weight(&trial->tallies[run], function);
		trial->values[run] =
			measure == CHECK_OVERALL
				? trial->totals[run]
				: (double)(measure == CHECK_SELF ? weight.self : weight.total) * trial->factors[run];
	}
}

/* `size` is the weight of which the threshold is a share. */
static bool is_large(const struct trial *trial, double change, double size)
{
	const struct check_request *request = &trial->check->request;

	return change > 0 && change >= request->threshold * size &&
	       change >= request->min_share * statistics_mean(base_of(trial, trial->totals));
}

static bool matters(const struct trial *trial, const struct check_finding *finding)
{
	return is_large(trial, fabs(finding->new - finding->base), finding->base);
}

/* Tests trial->values. `budget` is this test's part of the accepted false alarms. */
static struct check_finding test_values(struct trial *trial, enum check_measure measure, double budget)
{
	double offset = LOG_OFFSET_SHARE * trial->mean_total;

	for (size_t run = 0; run < trial->runs; run++) {
		trial->logs[run] = log(trial->values[run] + offset);
		trial->rest_logs[run] = log(fmax(trial->totals[run] - trial->values[run], 0) + offset);
	}

	struct check_finding finding = {
		.measure = measure,
		.base = statistics_mean(base_of(trial, trial->values)),
		.new = statistics_mean(new_of(trial, trial->values)),
	};
	double direction = finding.new >= finding.base ? 1 : -1, mean = (finding.base + finding.new) / 2;
	double chance = chance_of_shift(trial, trial->logs, direction, mean + offset);

	/* Two ways to stand out are two tests. */
	if (measure != CHECK_OVERALL)
		chance = 2 * fmin(chance, chance_against_rest(trial, direction, mean + offset, chance));
	finding.spread = sqrt(variance_of(trial, trial->values)) / mean;
	finding.chance = fmin(chance / budget, 1);
	return finding;
}

/* The chance of trial->values, as raw weights, if they grew by enough to account for the finding; else infinity. */
static double chance_of_growth(struct trial *trial, const struct check_finding *finding, double budget)
{
	for (size_t run = 0; run < trial->runs; run++)
		trial->values[run] *= trial->factors[run];

	struct check_finding growth = test_values(trial, finding->measure, budget);
	return is_large(trial, growth.new - growth.base, fmin(growth.base, finding->new)) ? growth.chance : INFINITY;
}

/* A slowdown must also show once the stacks are reduced to what both sides have (see analysis/moves.h): in the
 * function itself, or in the callers that are given its weight. */
static void allow_for_moves(struct trial *trial, uint32_t function, double budget, struct check_finding *finding)
{
	bool is_self = finding->measure == CHECK_SELF;

	moves_own_weights(&trial->moves, function, is_self, trial->values);
	double chance = chance_of_growth(trial, finding, budget);
	if (moves_caller_weights(&trial->moves, function, is_self, trial->values))
		chance = fmin(chance, chance_of_growth(trial, finding, budget));
	finding->moved = isinf(chance);
	finding->chance = fmax(finding->chance, fmin(chance, 1));
}

static struct check_finding run_test(struct trial *trial, const struct test *test, double budget)
{
	measure(trial, test->measure, test->function);
	struct check_finding finding = test_values(trial, test->measure, budget);

	if (test->measure != CHECK_OVERALL)
		finding.function = intern_get(&trial->check->names, test->function);
	if (finding.function && finding.new > finding.base &&matters(trial, &finding))
		allow_for_moves(trial, test->function, budget, &finding);
	finding.significant = finding.chance <= trial->check->request.false_alarms && matters(trial, &finding);
	return finding;
}

/* Chosen by their weight in all runs together, which says nothing about the difference between the sides. */
static int choose_tests(struct trial *trial)
{
	const struct check_request *request = &trial->check->request;
	double least_share =
		request->min_share * (double)MIN(request->base_count, request->new_count) / (double)trial->runs / 2;
	struct series all = { trial->values, trial->runs };

	for (size_t function = 0; function < intern_count(&trial->check->names); function++) {
		size_t earlier_tests = trial->tests.count;
		double self_share = 0;
		for (enum check_measure kind = CHECK_SELF; kind <= CHECK_TOTAL; kind++) {
			measure(trial, kind, function);
			double share = statistics_mean(all) / trial->mean_total;
			/* The total of a leaf is its self, and that of a frame in every stack is the overall one. */
			bool repeats = kind == CHECK_TOTAL && (share == self_share || share == 1);
			if (share > 0 && share >= least_share && !repeats &&
			    ARRAY_PUSH(trial->tests, (struct test){ kind, function, share }))
				return -ENOMEM;
			self_share = share;
		}
		trial->check->functions_tested += trial->tests.count > earlier_tests;
	}
	return 0;
}

static int compare_findings(const void *left_pointer, const void *right_pointer)
{
	const struct check_finding *left = left_pointer, *right = right_pointer;
	double order = (right->new - right->base) - (left->new - left->base);

	if (left->measure != right->measure)
		return left->measure < right->measure ? -1 : 1;
	return order ? (order > 0) - (order < 0) : strcmp(left->function, right->function);
}

static int run_tests(struct trial *trial)
{
	struct check *check = trial->check;
	double shares[LENGTH(budgets)] = { 0 }, counts[LENGTH(budgets)] = { 0 };

	ARRAY_FOREACH(test, trial->tests) {
		shares[test->measure] += test->share;
		counts[test->measure]++;
	}
	check->overall = run_test(trial, &(struct test){ .measure = CHECK_OVERALL }, budgets[CHECK_OVERALL]);
	check->regression = check->overall.significant && check->overall.new > check->overall.base;

	ARRAY_FOREACH(test, trial->tests) {
		/* Half by weight, so that a hot function is not held to the standard of a thousand cold ones. */
		double part = (test->share / shares[test->measure] + 1 / counts[test->measure]) / 2;
		struct check_finding finding = run_test(trial, test, budgets[test->measure] * part);
		if (matters(trial, &finding) && ARRAY_PUSH(check->findings, finding))
			return -ENOMEM;
		check->regression |= finding.significant && finding.new > finding.base;
	}
	if (check->findings.count)
		qsort(check->findings.items, check->findings.count, sizeof(struct check_finding), compare_findings);
	return 0;
}

static int prepare(struct trial *trial)
{
	struct check *check = trial->check;
	double **arrays[] = { &trial->factors, &trial->totals, &trial->values, &trial->logs, &trial->rest_logs };

	trial->tallies = calloc(trial->runs, sizeof(*trial->tallies));
	if (!trial->tallies)
		return -ENOMEM;
	for (size_t i = 0; i < LENGTH(arrays); i++) {
		*arrays[i] = calloc(trial->runs, sizeof(double));
		if (!*arrays[i])
			return -ENOMEM;
	}

	for (size_t run = 0; run < trial->runs; run++) {
		const struct profile *profile = check->request.runs[run];
		int err = function_weights_make(&trial->tallies[run], profile, &check->names);
		if (err)
			return err;
		trial->factors[run] = diff_factor(profile, &check->description, check->basis,
						  check->request.work ? check->request.work[run] : 1);
		trial->totals[run] = (double)profile_total(profile) * trial->factors[run];
		trial->quantum = fmax(trial->quantum, trial->factors[run]);
	}
	trial->mean_total = statistics_mean((struct series){ trial->totals, trial->runs });
	return moves_find(&trial->moves, trial->tallies, trial->runs, check->request.base_count);
}

int check_run(struct check *check, const struct check_request *request, struct problem *problem)
{
	CLEANUP(trial_release)
	struct trial trial = { .check = check, .runs = request->base_count + request->new_count };

	check->request = *request;
	for (size_t run = 0; run < trial.runs; run++)
		if (!profile_total(request->runs[run]))
			return problem_set(problem, -EINVAL, "a run has no samples");

	int err = diff_describe(request->runs, trial.runs, &check->description, problem);
	if (!err)
		err = diff_choose_basis(request->runs, trial.runs, request->basis, &check->basis, problem);
	if (!err)
		err = prepare(&trial);
	if (!err)
		err = choose_tests(&trial);
	if (!err)
		err = run_tests(&trial);
	return err == -ENOMEM ? problem_set(problem, err, "out of memory") : err;
}
