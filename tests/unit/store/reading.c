#include <sys/inotify.h>

#include "windows.h"

#define FLAT .flatten = true, .drop_time = true
#define MIDNIGHT_NS (NOON_NS + 12 * HOUR_NS)

static void write_minutes(uint64_t start_ns, int count)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("p", (struct writer_settings){ 0 });
	for (int i = 0; i < count; i++)
		write_minute(writer, start_ns + i * MINUTE_NS);
}

static int sum_failing(enum kind kind, const struct profile_filter *filter, struct problem *problem)
{
	CLEANUP(store_free) struct store *store = NULL;
	CLEANUP(profile_free) struct profile *sum = NULL;
	return store_open("p", &store, problem) ?: store_sum(store, kind, filter, &sum, problem);
}

TEST(a_range_takes_the_windows_that_overlap_it_across_midnight)
{
	write_minutes(MIDNIGHT_NS - 5 * MINUTE_NS / 2, 6);
	CLEANUP(store_free) struct store *store = NULL;
	assert_int_equal(store_open("p", &store, NULL), 0);

	store_stems stems = { 0 };
	assert_int_equal(store_list(store, MIDNIGHT_NS, MIDNIGHT_NS + 3 * MINUTE_NS / 2, &stems, NULL), 0);
	assert_int_equal(stems.count, 2);
	assert_int_equal(stems.items[0], MIDNIGHT_NS - MINUTE_NS / 2);
	assert_int_equal(stems.items[1], MIDNIGHT_NS + MINUTE_NS / 2);
	free(stems.items);

	uint64_t latest;
	assert_int_equal(store_find_latest(store, &latest, NULL), 0);
	assert_int_equal(latest, MIDNIGHT_NS + 5 * MINUTE_NS / 2);
	assert_int_equal(stored_total("p", &(struct profile_filter){ FLAT, .since_ns = MIDNIGHT_NS }), 18);
	assert_int_equal(stored_total("p", &(struct profile_filter){ FLAT, .until_ns = MIDNIGHT_NS }), 18);
}

TEST(no_profile_outside_the_range_is_opened)
{
	write_minutes(NOON_NS, 12);
	CLEANUP(close) int watch_fd = inotify_init1(IN_NONBLOCK);
	assert_true(inotify_add_watch(watch_fd, "p/2024-03-01", IN_OPEN) >= 0);
	struct profile_filter filter = { FLAT, .since_ns = NOON_NS + 8 * MINUTE_NS,
					 .until_ns = NOON_NS + 10 * MINUTE_NS };
	assert_int_equal(stored_total("p", &filter), 12);

	_Alignas(struct inotify_event) char events[8192];
	ssize_t size = read(watch_fd, events, sizeof(events));
	int opened[STEM_FILE_COUNT] = { 0 };
	for (const char *next = events; next < events + size;) {
		const struct inotify_event *event = (const void *)next;
		struct stem_parts parts;
		if (event->len && stem_parse_file_name(event->name, &parts))
			opened[parts.file]++;
		next += sizeof(*event) + event->len;
	}
	assert_int_equal(opened[STEM_FOLDED], 2);
	assert_int_equal(opened[STEM_PPROF], 0);
	assert_int_equal(opened[STEM_METADATA], 2 + 3);
}

TEST(a_damaged_file_gives_way_to_its_twin_or_costs_one_window)
{
	write_minutes(NOON_NS, 2);
	scratch_write("p/" NOON_STEM ".cpu.folded", "app;main;f0 1\n");
	assert_int_equal(stored_total("p", &(struct profile_filter){ FLAT }), 12);
	assert_int_equal(truncate("p/" NOON_STEM ".cpu.pb.gz", 40), 0);
	assert_int_equal(stored_total("p", &(struct profile_filter){ FLAT }), 6);
	scratch_write("p/" NOON_STEM ".json", "{\"format\": 1,");
	assert_int_equal(stored_total("p", NULL), 6);
	unlink("p/" NOON_STEM ".json");
	assert_int_equal(stored_total("p", NULL), 6);
}

TEST(links_and_pipes_are_not_opened)
{
	write_minutes(NOON_NS, 2);
	assert_false(rename("p/" NOON_STEM ".cpu.folded", "secret") || unlink("p/" NOON_STEM ".cpu.pb.gz") ||
		     symlink("../../secret", "p/" NOON_STEM ".cpu.folded") ||
		     mkfifo("p/" NOON_STEM ".cpu.pb.gz", 0600));
	assert_int_equal(stored_total("p", NULL), 6);
}

TEST(an_empty_answer_says_what_there_is)
{
	struct problem problem;
	assert_int_equal(sum_failing(KIND_CPU, NULL, &problem), -ENOENT);
	write_minutes(NOON_NS, 0);
	assert_int_equal(sum_failing(KIND_CPU, NULL, &problem), -ENODATA);
	assert_says(&problem, "no complete window");

	write_minutes(NOON_NS, 2);
	assert_int_equal(sum_failing(KIND_WALL, NULL, &problem), -ENODATA);
	assert_says(&problem, "no wall profile; choose with --kind from: cpu");
	assert_int_equal(sum_failing(KIND_CPU, &(struct profile_filter){ .since_ns = MIDNIGHT_NS }, &problem),
			 -ENODATA);
	assert_says(&problem, "first starts at 2024-03-01T12:00:00Z and its last at 2024-03-01T12:01:00Z");

	scratch_write("p/" NOON_STEM ".json", "\xef\xbb\xbf{\"format\": 2}\r\n");
	assert_int_equal(sum_failing(KIND_CPU, NULL, &problem), -EPROTONOSUPPORT);
	assert_says(&problem, "upgrade ebprof");
}

int main(void)
{
	log_level = LOG_LEVEL_ERROR;
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_range_takes_the_windows_that_overlap_it_across_midnight),
		SCRATCH_TEST(no_profile_outside_the_range_is_opened),
		SCRATCH_TEST(a_damaged_file_gives_way_to_its_twin_or_costs_one_window),
		SCRATCH_TEST(links_and_pipes_are_not_opened),
		SCRATCH_TEST(an_empty_answer_says_what_there_is),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
