#include <string.h>

#include "account/accounts.h"
#include "allocation.h"
#include "base/clock.h"
#include "export/export.h"
#include "unit.h"

#define START_NS (1000 * NS_PER_SECOND)
#define CUT_NS (1010 * NS_PER_SECOND)
#define US_PER_SECOND UINT64_C(1000000)
#define THREADS 20

struct bench {
	struct settings settings;
	struct namers namers;
	struct accounts accounts;
};

static int set_up(void **state)
{
	struct bench *bench = *state = calloc(1, sizeof(*bench));

	bench->settings = (struct settings){ .max_wait_ns = UINT64_MAX, .states = UINT32_MAX, .user_stacks = true };
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	free(bench);
	return 0;
}

static int open_windows(struct bench *bench)
{
	struct accounts *accounts = &bench->accounts;

	static const struct controls controls = { .start_ns = START_NS };

	/* As when the first window has had no record. */
	static const bool kinds[KIND_COUNT] = { [KIND_OFFCPU] = true, [KIND_WALL] = true };
	accounts_init(accounts, &(struct accounts_settings){ &bench->settings, &controls, &bench->namers, kinds,
							     SIZE_MAX, true });
	return accounts_window(accounts, CUT_NS, 1) ? 0 : -ENOMEM;
}

static struct stack_record wait_of(uint32_t tid, enum stack_source source, uint64_t from_ns, uint64_t wake_ns,
				   uint64_t to_ns)
{
	return (struct stack_record){
		.window_slot = 1,
		.flags = STACK_SPANS_CUT,
		.origin = { .pid = 1, .tid = tid, .source = source, .state = STATE_SLEEPING, .process_name = "p" },
		.time_ns = to_ns,
		.window_start_ns = CUT_NS,
		.wait_start_ns = from_ns,
		.wake_ns = wake_ns,
	};
}

static void resume(struct bench *bench, struct stack_record record)
{
	struct window_weights *weights = accounts_window(&bench->accounts, record.window_start_ns, record.window_slot);
	accounts_charge(&bench->accounts, weights, &record, &TRACE_EMPTY);
}

static void list(struct bench *bench, struct stack_record record)
{
	struct map_dump dump = {
		.start_ns = START_NS, .end_ns = CUT_NS, .records = (uint8_t *)&record, .record_bytes = sizeof(record)
	};

	if (sleepers_needs_trace(&bench->accounts, &record, CUT_NS))
		sleepers_hold(&bench->accounts, &record, TRACE_EMPTY);
	sleepers_charge(&bench->accounts, &dump);
}

/* The resume and the listing race, and either may be the only one. */
TEST(a_wait_across_a_cut_is_charged_once_in_any_order)
{
	struct bench *bench = *state;
	uint64_t seed = 7, before_us = 0, after_us = 0;

	assert_int_equal(open_windows(bench), 0);
	for (uint32_t tid = 1; tid < 2000; tid++) {
		uint64_t early_us = 1 + next_random(&seed) % (15 * US_PER_SECOND),
			 late_us = next_random(&seed) % US_PER_SECOND;
		uint64_t from_ns = CUT_NS - early_us * NS_PER_US, to_ns = CUT_NS + late_us * NS_PER_US;
		uint64_t wake_ns = from_ns + next_random(&seed) % (early_us + late_us) * NS_PER_US,
			 order = next_random(&seed) % 4;
		struct stack_record listed =
			wait_of(tid, SOURCE_LISTED, from_ns, wake_ns < CUT_NS ? wake_ns : 0, CUT_NS);

		if (order <= 1)
			list(bench, listed);
		if (order >= 1)
			resume(bench, wait_of(tid, SOURCE_WAIT, from_ns, wake_ns, to_ns));
		if (order == 2)
			list(bench, listed);
		before_us += MIN(early_us, (CUT_NS - START_NS) / NS_PER_US);
		after_us += order >= 1 ? late_us : 0;
	}
	assert_int_equal(bench->accounts.windows[0]->figures[KIND_OFFCPU].taken, before_us);
	assert_int_equal(bench->accounts.windows[1]->figures[KIND_OFFCPU].taken, after_us);
	accounts_release(&bench->accounts);
}

TEST(records_find_their_window_when_one_is_empty_or_a_cut_was_moved)
{
	struct bench *bench = *state;
	struct accounts *accounts = &bench->accounts;

	assert_int_equal(open_windows(bench), 0);
	assert_int_equal(accounts_window(accounts, START_NS, 0)->end_ns, CUT_NS);
	assert_ptr_equal(accounts_window(accounts, CUT_NS - NS_PER_MS, 1), accounts->windows[1]);
	assert_ptr_equal(accounts_window(accounts, CUT_NS + NS_PER_MS, 1), accounts->windows[1]);
	assert_int_equal(accounts_window(accounts, CUT_NS + NS_PER_SECOND, 0)->start_ns, CUT_NS + NS_PER_SECOND);
	assert_int_equal(accounts->window_count, 3);
	accounts_release(accounts);
}

TEST(a_record_that_comes_after_its_window_opens_no_other)
{
	struct bench *bench = *state;
	struct accounts *accounts = &bench->accounts;

	assert_int_equal(open_windows(bench), 0);
	window_weights_free(accounts_take_oldest(accounts));
	assert_ptr_equal(accounts_window(accounts, START_NS, 0), accounts->windows[0]);
	assert_int_equal(accounts->window_count, 1);
	accounts_release(accounts);
}

static int charge_and_export(void *context)
{
	struct bench *bench = context;
	struct window window = { 0 };
	int err = open_windows(bench) ?: metadata_new(&window.metadata);

	for (uint32_t tid = 1; !err && tid <= THREADS; tid++) {
		struct stack_record record =
			wait_of(tid, SOURCE_WAIT, CUT_NS - 2500 * NS_PER_MS, CUT_NS - NS_PER_MS, CUT_NS + 1);
		resume(bench, record);
		window_weights_add_running(bench->accounts.windows[0], &record.origin, US_PER_SECOND);
	}
	if (!err) {
		*window.metadata = (struct metadata){ .start_ns = START_NS,
						      .end_ns = CUT_NS,
						      .kinds[KIND_OFFCPU].is_on = true,
						      .kinds[KIND_WALL].is_on = true };
		stack_table_name_rest(bench->accounts.windows[0]->stacks);
		export_window(&(struct export_input){ bench->accounts.windows[0], &(struct map_dump){ 0 },
						      .cgroups = &CGROUP_SNAPSHOT_EMPTY },
			      &window);
		assert_int_equal(profile_total(window.profiles[KIND_OFFCPU]), THREADS * 2500000);
		assert_int_equal(profile_total(window.profiles[KIND_WALL]), THREADS * 3500000);
		assert_int_equal(window.metadata->kinds[KIND_WALL].taken, THREADS * 3500000);
	}
	window_release(&window);
	accounts_release(&bench->accounts);
	return err;
}

TEST(no_weight_vanishes_whichever_allocation_fails)
{
	assert_int_equal(charge_and_export(*state), 0);
	assert_true(fail_each_allocation(charge_and_export, *state) > THREADS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_wait_across_a_cut_is_charged_once_in_any_order, set_up, tear_down),
		cmocka_unit_test_setup_teardown(records_find_their_window_when_one_is_empty_or_a_cut_was_moved, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_record_that_comes_after_its_window_opens_no_other, set_up, tear_down),
		cmocka_unit_test_setup_teardown(no_weight_vanishes_whichever_allocation_fails, set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
