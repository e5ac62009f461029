#include "analysis/check.h"

#include <math.h>

#include "analysis/statistics.h"
#include "profiles.h"

#define RUNS 5
#define TRIALS 100
#define FUNCTIONS 60
#define SAMPLES 2400
#define HOT_FUNCTION 0

/* Function i has a share in proportion to 1/(i+1): the hottest 21%, and most of them worth testing. */
struct machine {
	/* Standard deviations: of a whole run's speed, and of each function's on top of that. */
	double run_noise;
	double function_noise;
	double hot_factor;
	double rest_factor;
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

static struct profile *simulate_run(const struct machine *machine, bool changed, uint64_t *seed)
{
	double speed = exp(machine->run_noise * normal(seed)), harmonic_sum = log(FUNCTIONS) + 0.58;
	struct profile *profile = NULL;
	char stack[64];

	assert_int_equal(profile_new(NULL, &profile), 0);
	for (int i = 0; i < FUNCTIONS; i++) {
		double factor = !changed ? 1 : i == HOT_FUNCTION ? machine->hot_factor : machine->rest_factor;
		double mean =
			SAMPLES / harmonic_sum / (i + 1) * factor * speed * exp(machine->function_noise * normal(seed));
		snprintf(stack, sizeof(stack), "main;stage%d;f%d", i % 7, i);
		assert_int_equal(
			add_sample(profile, NULL, NULL, stack, (struct sample){ .weight = poisson(mean, seed) }), 0);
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
	print_message("runs vary %.0f%%, functions %.0f%%, hot x%.2f, rest x%.2f: %d of %d fail\n",
		      100 * machine.run_noise, 100 * machine.function_noise, machine.hot_factor, machine.rest_factor,
		      failures, TRIALS);
	return failures;
}

TEST(unchanged_code_fails_at_most_once_in_twenty)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1, 1 }), 0, TRIALS / 20);
	assert_in_range(count_failures((struct machine){ 0.15, 0.10, 1, 1 }), 0, TRIALS / 20);
}

TEST(a_hot_function_thirty_percent_slower_is_caught_nineteen_times_in_twenty)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.3, 1 }), TRIALS * 19 / 20, TRIALS);
	assert_in_range(count_failures((struct machine){ 0.08, 0.02, 1.3, 1 }), TRIALS * 19 / 20, TRIALS);
}

TEST(a_uniform_slowdown_is_caught)
{
	assert_in_range(count_failures((struct machine){ 0.03, 0.02, 1.15, 1.15 }), TRIALS * 19 / 20, TRIALS);
}

TEST(a_function_is_not_blamed_when_the_rest_gets_faster)
{
	assert_in_range(count_failures((struct machine){ 0.08, 0.02, 1, 0.7 }), 0, TRIALS / 20);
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
		cmocka_unit_test(tails_match_the_printed_tables),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
