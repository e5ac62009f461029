/* The steering of --max-overhead, against a model of a daemon whose costs are known. */
#include "pipeline/overhead.h"

#include <string.h>

#include "base/clock.h"
#include "unit.h"

#define TICK_NS (NS_PER_SECOND / 2)
#define KERNEL_STACK_NS 4000

struct load {
	double stacks_a_second;
	double stack_ns;
	double changes_a_second;
};

struct model {
	struct overhead overhead;
	struct spending spent;
	struct notes notes;
};

/* Runs one window, and returns the percent of a core that it took. */
static double run_window(struct model *model, struct load load, unsigned seconds)
{
	struct spending before = model->spent;

	for (unsigned tick = 0; tick < 2 * seconds; tick++) {
		overhead_steer(&model->overhead, &model->spent);
		uint64_t stacks = (uint64_t)(load.stacks_a_second / 2 / model->overhead.thinning);
		uint64_t changes = (uint64_t)(load.changes_a_second / 2);
		model->spent.time_ns += TICK_NS;
		model->spent.stacks += stacks;
		model->spent.changes += changes;
		model->spent.cpu_ns += (uint64_t)((double)stacks * load.stack_ns) + changes * 2500;
	}
	notes_release(&model->notes);
	overhead_end_window(&model->overhead, &model->spent, &model->notes);
	return 100.0 *
	       (double)(model->spent.cpu_ns - before.cpu_ns + (model->spent.stacks - before.stacks) * KERNEL_STACK_NS) /
	       (double)(model->spent.time_ns - before.time_ns);
}

static struct model new_model(void)
{
	return (struct model){ overhead_of(1), .spent.time_ns = NS_PER_SECOND };
}

static bool has_note(const struct model *model, const char *words)
{
	for (size_t i = 0; i < notes_count(&model->notes); i++)
		if (strstr(notes_get(&model->notes, i), words))
			return true;
	return false;
}

TEST(whatever_stacks_cost_the_budget_is_kept_after_ten_seconds_and_well_used)
{
	uint64_t seed = 3;

	for (int round = 0; round < 200; round++) {
		struct model model = new_model();
		struct load load = { (double)(2000 + next_random(&seed) % 8000),
				     (double)(5000 + next_random(&seed) % 300000),
				     (double)(next_random(&seed) % 1000) };

		run_window(&model, load, 10);
		double percent = run_window(&model, load, 20);
		assert_true(percent > 0.6 && percent <= 1);
		assert_true(has_note(&model, "fewer stacks") && !has_note(&model, "not kept"));
		notes_release(&model.notes);
	}
}

TEST(a_cost_that_thinning_cannot_save_is_named_and_leaves_some_stacks)
{
	struct model model = new_model();
	const struct load load = { 1000, 10000, 29000 };

	run_window(&model, load, 10);
	assert_true(run_window(&model, load, 20) > 7);
	assert_true(has_note(&model, "not kept: most of the time went to following the machine's"));
	assert_true(model.overhead.thinning < 200);
	notes_release(&model.notes);
}

TEST(sampling_returns_to_its_rate_once_the_load_has_gone)
{
	struct model model = new_model();

	run_window(&model, (struct load){ 10000, 100000, 0 }, 10);
	run_window(&model, (struct load){ 100, 10000, 0 }, 10);
	run_window(&model, (struct load){ 100, 10000, 0 }, 10);
	assert_true(model.overhead.thinning == 1);
	assert_int_equal(notes_count(&model.notes), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whatever_stacks_cost_the_budget_is_kept_after_ten_seconds_and_well_used),
		cmocka_unit_test(a_cost_that_thinning_cannot_save_is_named_and_leaves_some_stacks),
		cmocka_unit_test(sampling_returns_to_its_rate_once_the_load_has_gone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
