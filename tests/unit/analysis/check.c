#include "analysis/check.h"

#include <math.h>

#include "analysis/statistics.h"
#include "profiles.h"

#define RUNS 5
#define TRIALS 100
#define FUNCTIONS 60
#define SAMPLES 2400
#define HOT_FUNCTION 0

enum refactoring {
	NO_REFACTORING,
	HOT_RENAMED,
	CALLER_RENAMED,
	PROGRAM_RENAMED,
	HALF_EXTRACTED,
	HALF_GIVEN_TO_A_KNOWN_FUNCTION,
	HALF_INLINED,
	/* By one function's length, so that most addresses are still in use, but by another function. */
	STRIPPED_CODE_MOVED,
	REFACTORING_COUNT,
};

/* Function i has a share in proportion to 1/(i+1): the hottest 21%, and most of them worth testing. */
struct machine {
	/* Standard deviations: of a whole run's speed, and of each function's on top of that. */
	double run_noise;
	double function_noise;
	double hot_factor;
	double rest_factor;
	enum refactoring refactoring;
};

static double uniform(uint64_t *seed)
{
	return ((double)next_random(seed) + 0.5) / (double)(UINT64_C(1) << 31);
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));
	return radius * cos(2 * M_PI * uniform(seed));
}

static uint64_t poisson(double mean, uint64_t *seed)
{
	uint64_t count = 0;

	if (mean > 50)
		return (uint64_t)round(mean + sqrt(mean) * normal(seed));
	for (double time = -log(uniform(seed)); time < mean; time -= log(uniform(seed)))
		count++;
	return count;
}

static void add_function(struct profile *profile, enum refactoring refactoring, bool changed, int function,
			 uint64_t weight)
{
	enum refactoring made = changed ? refactoring : NO_REFACTORING;
	bool is_hot = function == HOT_FUNCTION;
	bool is_split = made == HALF_EXTRACTED || made == HALF_GIVEN_TO_A_KNOWN_FUNCTION ||
			(refactoring == HALF_INLINED && !changed);
	uint64_t callee_weight = is_hot && is_split ? weight / 2 : 0;
	char stack[64];

	if (refactoring == STRIPPED_CODE_MOVED)
		snprintf(stack, sizeof(stack), "main;[app+0x%x]", 0x1000 - 0x40 * (function + changed));
	else
		snprintf(stack, sizeof(stack), "main%s;stage%d%s;f%d%s", made == PROGRAM_RENAMED ? "_v2" : "",
			 function % 7, made == CALLER_RENAMED ? "_v2" : "", function,
			 is_hot && made == HOT_RENAMED ? "_v2" : "");
	assert_int_equal(add_sample(profile, NULL, NULL, stack, (struct sample){ .weight = weight - callee_weight }),
			 0);
	snprintf(stack + strlen(stack), sizeof(stack) - strlen(stack),
		 made == HALF_GIVEN_TO_A_KNOWN_FUNCTION ? ";f9" : ";helper");
	if (callee_weight)
		assert_int_equal(add_sample(profile, NULL, NULL, stack, (struct sample){ .weight = callee_weight }), 0);
}

static struct profile *simulate_run(const struct machine *machine, bool changed, uint64_t *seed)
{
	double speed = exp(machine->run_noise * normal(seed)), harmonic_sum = log(FUNCTIONS) + 0.58;
	struct profile *profile = NULL;

	assert_int_equal(profile_new(NULL, &profile), 0);
	for (int i = 0; i < FUNCTIONS; i++) {
		double factor = !changed ? 1 : i == HOT_FUNCTION ? machine->hot_factor : machine->rest_factor;
		double mean =
			SAMPLES / harmonic_sum / (i + 1) * factor * speed * exp(machine->function_noise * normal(seed));
		add_function(profile, machine->refactoring, changed, i, poisson(mean, seed));
	}
	return profile;
}

static int count_failures(struct machine machine)
{
	uint64_t seed = 6;
	int failures = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		CLEANUP(check_release) struct check check = { 0 };
		struct profile *runs[2 * RUNS];
		struct check_request request = {
			.runs = (const struct profile *const *)runs,
			.base_count = RUNS,
			.new_count = RUNS,
			.threshold = CHECK_DEFAULT_THRESHOLD,
			.min_share = CHECK_DEFAULT_MIN_SHARE,
			.false_alarms = CHECK_DEFAULT_FALSE_ALARMS,
		};
		for (size_t run = 0; run < LENGTH(runs); run++)
			runs[run] = simulate_run(&machine, run >= RUNS, &seed);
		assert_int_equal(check_run(&check, &request, NULL), 0);
		failures += check.regression;
		for (size_t run = 0; run < LENGTH(runs); run++)
			profile_free(runs[run]);
	}
	print_message("refactoring %d, runs vary %.0f%%, functions %.0f%%, hot x%.2f, rest x%.2f: %d of %d fail\n",
		      machine.refactoring, 100 * machine.run_noise, 100 * machine.function_noise, machine.hot_factor,
		      machine.rest_factor, failures, TRIALS);
	return failures;
}

TEST(unchanged_code_fails_at_most_once_in_twenty)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1, 1, NO_REFACTORING }), 0, TRIALS / 20);
	assert_in_range(count_failures((struct machine){ 0.15, 0.10, 1, 1, NO_REFACTORING }), 0, TRIALS / 20);
}

TEST(a_hot_function_thirty_percent_slower_is_caught_nineteen_times_in_twenty)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.3, 1, NO_REFACTORING }), TRIALS * 19 / 20,
			TRIALS);
	assert_in_range(count_failures((struct machine){ 0.08, 0.02, 1.3, 1, NO_REFACTORING }), TRIALS * 19 / 20,
			TRIALS);
}

TEST(a_uniform_slowdown_is_caught)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.15, 1.15, NO_REFACTORING }), TRIALS * 19 / 20,
			TRIALS);
}

TEST(a_function_is_not_blamed_when_the_rest_gets_faster)
{
	assert_in_range(count_failures((struct machine){ 0.08, 0.02, 1, 0.7, NO_REFACTORING }), 0, TRIALS / 20);
}

TEST(a_refactoring_fails_at_most_once_in_twenty)
{
	for (enum refactoring refactoring = HOT_RENAMED; refactoring < REFACTORING_COUNT; refactoring++) {
		assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1, 1, refactoring }), 0, TRIALS / 20);
		assert_in_range(count_failures((struct machine){ 0.15, 0.10, 1, 1, refactoring }), 0, TRIALS / 20);
	}
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 0.7, 1, HOT_RENAMED }), 0, TRIALS / 20);
}

TEST(a_refactoring_hides_no_slowdown)
{
	for (enum refactoring refactoring = HOT_RENAMED; refactoring < STRIPPED_CODE_MOVED; refactoring++)
		assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.3, 1, refactoring }), TRIALS * 19 / 20,
				TRIALS);
	/* With no names and no addresses to go by, only the sum can tell. */
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.8, 1, STRIPPED_CODE_MOVED }), TRIALS * 19 / 20,
			TRIALS);
}

TEST(a_slowdown_is_not_excused_by_an_unrelated_gain)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.3, 0.92, NO_REFACTORING }), TRIALS * 19 / 20,
			TRIALS);
}

TEST(tails_match_the_printed_tables)
{
	assert_float_equal(statistics_t_tail(6.314, 1), 0.05, 1e-4);
	assert_float_equal(statistics_t_tail(4.303, 2), 0.025, 1e-4);
	assert_float_equal(statistics_t_tail(4.032, 5), 0.005, 1e-5);
	assert_float_equal(statistics_t_tail(5.041, 8), 0.0005, 1e-6);
	assert_float_equal(statistics_t_tail(-1.860, 8), 0.95, 1e-4);
	assert_float_equal(statistics_t_tail(1.960, 0), 0.025, 1e-4);
	assert_float_equal(statistics_margin(0.5, 1000), 0.0309, 1e-4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unchanged_code_fails_at_most_once_in_twenty),
		cmocka_unit_test(a_hot_function_thirty_percent_slower_is_caught_nineteen_times_in_twenty),
		cmocka_unit_test(a_uniform_slowdown_is_caught),
		cmocka_unit_test(a_function_is_not_blamed_when_the_rest_gets_faster),
		cmocka_unit_test(a_refactoring_fails_at_most_once_in_twenty),
		cmocka_unit_test(a_refactoring_hides_no_slowdown),
		cmocka_unit_test(a_slowdown_is_not_excused_by_an_unrelated_gain),
		cmocka_unit_test(tails_match_the_printed_tables),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
