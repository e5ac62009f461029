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

static json_t *parse(const char *text)
{
	CLEANUP(free) char *copy = strdup(text);
	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	return json_loads(copy, 0, NULL);
}

TEST(counts_add_levels_take_the_larger_and_shares_are_weighed)
{
	CLEANUP(json_decref)
	json_t *earlier = parse("{'start_ns':0,'end_ns':10,'end':'a','notes':['x'],'daemon':{'cpu_ns':1,'rss_bytes':9},"
				"'unnamed':[{'file':'a','weight_share':0.5}],"
				"'kinds':{'cpu':{'total':30,'lost':{'ring':1},'whole_share':1.0,'step_us':1000}}}");
	CLEANUP(json_decref)
	json_t *later =
		parse("{'start_ns':10,'end_ns':20,'end':'b','notes':['x','y'],'daemon':{'cpu_ns':2,'rss_bytes':8},"
		      "'unnamed':[{'file':'b','weight_share':0.25}],'merged':2,"
		      "'kinds':{'cpu':{'total':10,'lost':{'ring':2,'map':3},'whole_share':0.5,'step_us':2000}}}");
	CLEANUP(json_decref)
	json_t *expected =
		parse("{'start_ns':0,'end_ns':20,'end':'b','notes':['x','y'],'daemon':{'cpu_ns':3,'rss_bytes':9},"
		      "'unnamed':[{'file':'a','weight_share':0.25},{'file':'b','weight_share':0.125}],'merged':3,"
		      "'kinds':{'cpu':{'total':40,'lost':{'ring':3,'map':3},'whole_share':0.875,'step_us':2000}}}");
	CLEANUP(json_decref) json_t *sum = NULL;
	assert_int_equal(metadata_merge(earlier, later, &sum), 0);
	assert_true(json_equal(sum, expected));
}

TEST(only_neighbours_with_the_same_settings_merge)
{
	CLEANUP(window_release) struct window first = make_window(NOON_NS, MINUTE_NS, 0, 3);
	CLEANUP(window_release) struct window second = make_window(NOON_NS + MINUTE_NS, MINUTE_NS, 0, 3);
	CLEANUP(window_release) struct window third = make_window(NOON_NS + 2 * MINUTE_NS, MINUTE_NS, 0, 3);
	assert_true(window_can_merge(&first, &second));
	assert_false(window_can_merge(&first, &third));
	json_object_set_new(third.metadata, "rate_hz", json_integer(999));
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
		const json_t *figures = metadata_kind(window.metadata, KIND_CPU);
		uint64_t lost = weight_of(profile, "[lost]");
		assert_int_equal(profile_total(profile), total);
		assert_int_equal(weight_of(profile, "f19999"), stacks);
		assert_int_equal(weight_of(profile, "f0"), 0);
		assert_int_equal(metadata_count(json_object_get(figures, "lost"), "unwritten"), lost);
		assert_float_equal(json_real_value(json_object_get(figures, "whole_share")),
				   1 - (double)lost / (double)total, 1e-4);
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
		assert_int_equal(metadata_count(window.metadata, "start_ns"), end_ns);
		assert_int_equal(metadata_count(metadata_kind(window.metadata, KIND_CPU), "taken"), 6 * minutes);
		assert_int_equal(weight_of(window.profiles[KIND_CPU], "f2"), 3 * minutes);
		end_ns += window_length_ns(&window);
	}
	assert_int_equal(end_ns, NOON_NS + windows * MINUTE_NS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_add_levels_take_the_larger_and_shares_are_weighed),
		cmocka_unit_test(only_neighbours_with_the_same_settings_merge),
		cmocka_unit_test(shrinking_keeps_the_heaviest_and_reports_the_rest_once),
		cmocka_unit_test(a_long_wait_gives_few_windows_that_still_abut),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
