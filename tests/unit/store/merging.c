#include "store/backlog.h"
#include "windows.h"

static uint64_t weight_of(const struct profile *profile, const char *leaf)
{
	uint64_t weight = 0;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct sample sample = profile_samples(profile)[i];
		struct stack stack = profile_stack(profile, sample.stack);
		if (!strcmp(profile_frame(profile, stack.frames[stack.depth - 1]).name, leaf))
			weight += sample.weight;
	}
	return weight;
}

TEST(only_neighbours_with_the_same_settings_merge)
{
	CLEANUP(window_release) struct window first = make_window(NOON_NS, MINUTE_NS, 0, 3);
	CLEANUP(window_release) struct window second = make_window(NOON_NS + MINUTE_NS, MINUTE_NS, 0, 3);
	CLEANUP(window_release) struct window third = make_window(NOON_NS + 2 * MINUTE_NS, MINUTE_NS, 0, 3);
	assert_true(window_can_merge(&first, &second));
	assert_false(window_can_merge(&first, &third));
	third.metadata->rate_hz = 999;
	assert_false(window_can_merge(&second, &third));
}

TEST(shrinking_keeps_the_heaviest_and_reports_the_rest_once)
{
	const int stacks = 20000;
	CLEANUP(window_release) struct window window = make_window(NOON_NS, MINUTE_NS, 0, stacks);
	uint64_t total = profile_total(window.profiles[KIND_CPU]);
	for (int round = 0; round < 2; round++) {
		size_t bytes = window_bytes(&window);
		assert_int_equal(window_shrink(&window, bytes / 4), 0);
		assert_true(window_bytes(&window) < bytes * 2 / 3);

		const struct profile *profile = window.profiles[KIND_CPU];
		const struct kind_metadata *figures = &window.metadata->kinds[KIND_CPU];
		uint64_t lost = weight_of(profile, "[lost]");
		assert_int_equal(profile_total(profile), total);
		assert_int_equal(weight_of(profile, "f19999"), stacks);
		assert_int_equal(weight_of(profile, "f0"), 0);
		assert_int_equal(counts_get(&figures->lost, "unwritten"), lost);
		assert_float_equal(figures->whole_share, 1 - (double)lost / (double)total, 1e-4);
	}
}

TEST(a_long_wait_gives_few_windows_that_still_abut)
{
	const int windows = 1000;
	struct backlog backlog = { 0 };
	for (int i = 0; i < windows; i++) {
		struct window window = make_window(NOON_NS + i * MINUTE_NS, MINUTE_NS, 0, 3);
		assert_int_equal(backlog_push(&backlog, &window, GIB), 0);
	}

	uint64_t end_ns = NOON_NS;
	while (backlog.count) {
		CLEANUP(window_release) struct window window = backlog_pop(&backlog);
		uint64_t minutes = window_length_ns(&window) / MINUTE_NS;
		assert_in_range(minutes, 1, 50);
		assert_int_equal(window.metadata->start_ns, end_ns);
		assert_int_equal(window.metadata->kinds[KIND_CPU].taken, 6 * minutes);
		assert_int_equal(weight_of(window.profiles[KIND_CPU], "f2"), 3 * minutes);
		end_ns += window_length_ns(&window);
	}
	assert_int_equal(end_ns, NOON_NS + windows * MINUTE_NS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_neighbours_with_the_same_settings_merge),
		cmocka_unit_test(shrinking_keeps_the_heaviest_and_reports_the_rest_once),
		cmocka_unit_test(a_long_wait_gives_few_windows_that_still_abut),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
