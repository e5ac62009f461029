#include "account/window_weights.h"
#include "base/clock.h"
#include "unit.h"

#define ALL_STATES UINT32_MAX
#define BUDGET 2000

static int set_up(void **state)
{
	static const struct namers namers;
	struct window_weights *weights;

	if (window_weights_new(&namers, 0, &weights))
		return -1;
	window_events_init(&weights->events, BUDGET * sizeof(struct event));
	*state = weights;
	return 0;
}

static int tear_down(void **state)
{
	window_weights_free(*state);
	return 0;
}

static void add_wait(struct window_weights *weights, uint64_t start_us, uint64_t length_us)
{
	struct stack_record record = { .origin = { .tid = 1, .source = SOURCE_WAIT, .state = STATE_SLEEPING },
				       .wait_start_ns = start_us * NS_PER_US,
				       .wake_ns = (start_us + length_us) * NS_PER_US,
				       .weight = length_us };

	window_events_add_wait(weights, &record, &TRACE_EMPTY, NULL, ALL_STATES, record.wake_ns);
}

TEST(past_the_budget_every_wait_from_the_threshold_on_is_kept)
{
	struct window_weights *weights = *state;
	uint64_t seed = 1, lengths_us[20 * BUDGET];
	size_t long_enough = 0;

	for (size_t i = 0; i < LENGTH(lengths_us); i++) {
		lengths_us[i] = 1000 + 1000000 / (1 + next_random(&seed) % 1000);
		add_wait(weights, (i + 1) * 2000000, lengths_us[i]);
		assert_true(weights->events.list.count <= BUDGET);
	}
	for (size_t i = 0; i < LENGTH(lengths_us); i++)
		long_enough += lengths_us[i] * NS_PER_US >= weights->events.threshold_ns;
	assert_int_equal(weights->events.list.count, long_enough);
	assert_true(long_enough > BUDGET / 4);
}

TEST(past_the_budget_samples_stand_for_more_and_leave_room_for_stalls)
{
	struct window_weights *weights = *state;
	uint64_t weight = 0, waits = 0;

	for (uint64_t i = 1; i <= 20 * BUDGET; i++) {
		struct stack_record record = { .origin.tid = 1, .time_ns = i * 10 * NS_PER_MS, .weight = 1 };
		window_events_add_sample(weights, &record, &TRACE_EMPTY);
		if (i % 100 == 0)
			add_wait(weights, i * 10000, 2000);
	}
	ARRAY_FOREACH(event, weights->events.list) {
		weight += event->weight;
		waits += event->type == EVENT_WAIT;
	}
	assert_int_equal(waits, 20 * BUDGET / 100);
	assert_in_range(weight, 18 * BUDGET, 22 * BUDGET);
	assert_true(weights->events.threshold_ns);
}

static void add_time_of_count(struct window_weights *weights, uint64_t start_us)
{
	struct counted_record record = { .event = { .event_type = EVENT_RECORD_COUNTED_WAIT,
						    .tid = 1,
						    .start_ns = start_us * NS_PER_US,
						    .end_ns = (start_us + 5000) * NS_PER_US },
					 .wake_ns = (start_us + 5000) * NS_PER_US,
					 .count_ns = 77,
					 .weight = 5000 };

	window_events_add_small(weights, &record.event);
}

TEST(a_count_whose_times_did_not_all_come_sets_the_threshold)
{
	struct window_weights *weights = *state;
	struct stack_record count = { .origin = { .tid = 1, .source = SOURCE_WAIT, .state = STATE_SLEEPING },
				      .flags = STACK_COUNTED,
				      .first_ns = 77,
				      .samples = 3,
				      .blocked.longest_us = 8000 };

	add_time_of_count(weights, 10000);
	window_events_add_wait(weights, &count, &TRACE_EMPTY, NULL, ALL_STATES, 0);
	add_time_of_count(weights, 20000);
	window_events_finish(&weights->events);

	assert_int_equal(weights->events.list.count, 2);
	assert_int_equal(weights->events.list.items[1].context, weights->events.list.items[0].context);
	assert_int_equal(weights->events.threshold_ns, 8001 * NS_PER_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(past_the_budget_every_wait_from_the_threshold_on_is_kept, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(past_the_budget_samples_stand_for_more_and_leave_room_for_stalls,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_count_whose_times_did_not_all_come_sets_the_threshold, set_up,
						tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
