/* Each allocation fails in turn: the step then either works or changes nothing. */
#include "allocation.h"
#include "store/publish.h"
#include "store/retention.h"
#include "windows.h"

#define MAX_ATTEMPTS 1000

static uint64_t weight_of(const struct window *window)
{
	uint64_t weight = window->metadata ? profile_total(window->profiles[KIND_CPU]) : 0;
	assert_int_equal(window->metadata ? window->metadata->kinds[KIND_CPU].total : 0, weight);
	return weight;
}

/* Made beforehand, since each attempt uses up a pair. */
struct pairs {
	struct window windows[MAX_ATTEMPTS][2];
	size_t used;
};

static int merge_and_shrink(void *context)
{
	struct pairs *pairs = context;
	assert_true(pairs->used < MAX_ATTEMPTS);
	struct window *pair = pairs->windows[pairs->used++];
	int err = window_merge(&pair[0], &pair[1]) ?: window_shrink(&pair[0], 1);
	assert_int_equal(weight_of(&pair[0]) + weight_of(&pair[1]), 12);
	assert_int_equal(window_length_ns(&pair[0]) + window_length_ns(&pair[1]), 2 * MINUTE_NS);
	return err;
}

TEST(merging_and_shrinking_keep_all_weight)
{
	CLEANUP(free) struct pairs *pairs = calloc(1, sizeof(*pairs));
	for (int i = 0; i < 2 * MAX_ATTEMPTS; i++)
		pairs->windows[i / 2][i % 2] = make_window(NOON_NS + i * MINUTE_NS, MINUTE_NS, i % 2, 3);
	assert_true(fail_each_allocation(merge_and_shrink, pairs) > 0);
	for (int i = 0; i < 2 * MAX_ATTEMPTS; i++)
		window_release(&pairs->windows[i / 2][i % 2]);
}

struct publishing {
	struct window window;
	size_t successes;
};

static int publish(void *context)
{
	struct publishing *publishing = context;
	struct directory directory = { .fd = -1 };
	uint64_t stem;
	int err = directory_open("p", &directory, NULL) ?: publish_window(&directory, &publishing->window, true, &stem);
	directory_close(&directory);
	publishing->successes += !err;
	assert_int_equal(scratch_count("p/*/*"), 3 * publishing->successes);
	return err;
}

TEST(a_window_is_published_whole_or_not_at_all)
{
	struct publishing publishing = { .window = make_window(NOON_NS, MINUTE_NS, 0, 3) };
	fail_each_allocation(publish, &publishing);
	assert_int_equal(stored_total("p", NULL), 6 * publishing.successes);
	window_release(&publishing.window);
}

static void write_two_minutes(void)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("p", (struct writer_settings){ 0 });
	write_minute(writer, NOON_NS);
	write_minute(writer, NOON_NS + MINUTE_NS);
}

static int sum_all(void *filter)
{
	CLEANUP(store_free) struct store *store = NULL;
	CLEANUP(profile_free) struct profile *sum = NULL;
	int err = store_open("p", &store, NULL) ?: store_sum(store, KIND_CPU, filter, &sum, NULL);
	assert_true(err || profile_total(sum) == 12);
	return err;
}

TEST(a_sum_is_complete_or_fails)
{
	write_two_minutes();
	fail_each_allocation(sum_all, NULL);
	fail_each_allocation(sum_all, &(struct profile_filter){ .flatten = true, .drop_time = true });
}

static int trim(void *directory_fd)
{
	struct retention retention = { 0 };
	int fd = *(int *)directory_fd, err = retention_refresh(&retention, fd);
	assert_true(err || retention.windows.count == 2);
	assert_int_equal(retention_expire(&retention, fd, NOON_NS + HOUR_NS, 2 * HOUR_NS)
				 ?: retention_trim(&retention, fd, NOON_NS + HOUR_NS, GIB),
			 0);
	retention_release(&retention);
	assert_int_equal(scratch_count("p/*/*"), 6);
	return err;
}

TEST(retention_deletes_nothing_on_a_list_cut_short)
{
	write_two_minutes();
	CLEANUP(close) int fd = open("p", O_RDONLY | O_DIRECTORY);
	fail_each_allocation(trim, &fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_and_shrinking_keep_all_weight),
		SCRATCH_TEST(a_window_is_published_whole_or_not_at_all),
		SCRATCH_TEST(a_sum_is_complete_or_fails),
		SCRATCH_TEST(retention_deletes_nothing_on_a_list_cut_short),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
