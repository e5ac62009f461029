#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>

#include "windows.h"

#define NO_LIMITS ((struct writer_settings){ 0 })

static void assert_holds(const char *path, const char *expected)
{
	char text[256] = "";
	CLEANUP(fclose) FILE *stream = fopen(path, "r");
	assert_non_null(stream);
	assert_true(fread(text, 1, sizeof(text) - 1, stream));
	assert_string_equal(text, expected);
}

TEST(a_window_is_three_files_that_the_world_cannot_read)
{
	mode_t mask = umask(0);
	CLEANUP(writer_free) struct writer *writer = open_writer("a/b", NO_LIMITS);
	write_minute(writer, NOON_NS);
	umask(mask);

	assert_holds("a/b/" NOON_STEM ".cpu.folded", "app;main;f0 1\napp;main;f1 2\napp;main;f2 3\n");
	assert_int_equal(scratch_count("a/b/*/*"), 3);
	assert_int_equal(scratch_count("a/b/*/.[!.]*"), 0);
	assert_int_equal(scratch_stat("a/b").st_mode & ALLPERMS, 0750);
	assert_int_equal(scratch_stat("a/b/" NOON_STEM ".json").st_mode & ALLPERMS, 0640);
	assert_int_equal(scratch_stat("a/b/" NOON_STEM ".cpu.pb.gz").st_mode & ALLPERMS, 0640);
	assert_string_equal(writer_status(writer).last_stem, NOON_STEM);
}

TEST(a_clock_set_back_overwrites_nothing)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("p", NO_LIMITS);
	write_minute(writer, NOON_NS);
	ino_t first = scratch_stat("p/" NOON_STEM ".json").st_ino;
	writer_configure(writer, &(struct writer_settings){ .gzip = true });
	write_minute(writer, NOON_NS);

	assert_int_equal(scratch_stat("p/" NOON_STEM ".json").st_ino, first);
	assert_int_equal(scratch_count("p/2024-03-01/20240301T120000.001Z.cpu.folded.gz"), 1);
	assert_int_equal(stored_total("p", NULL), 12);
}

TEST(a_directory_has_one_writer_at_a_time)
{
	struct writer *first = open_writer("p", NO_LIMITS), *second = NULL;
	struct problem problem;
	assert_int_equal(writer_open("p/../p", &NO_LIMITS, &second, &problem), -EBUSY);
	assert_says(&problem, "another ebprofd");
	assert_int_equal(scratch_count("p/.control"), 1);

	writer_free(first);
	assert_int_equal(scratch_count("p/.[!.]*"), 0);
	writer_free(open_writer("p", NO_LIMITS));
}

TEST(a_file_in_the_way_is_named_as_the_cause)
{
	struct writer *writer = NULL;
	struct problem problem;
	scratch_write("file", "");
	assert_int_equal(writer_open("file/p", &NO_LIMITS, &writer, &problem), -ENOTDIR);
	assert_says(&problem, "cannot write to file/p: a file or link is where a directory should be");
}

TEST(a_link_in_place_of_a_day_is_not_followed)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("p", NO_LIMITS);
	assert_false(mkdir("elsewhere", 0755) || symlink("../elsewhere", "p/2024-03-01"));
	struct window window = make_window(NOON_NS, MINUTE_NS, 0, 3);
	writer_submit(writer, &window);

	struct problem problem;
	assert_int_equal(writer_flush(writer, PATIENCE_NS, &problem), -EIO);
	assert_says(&problem, "1 window is not written");
	assert_int_equal(scratch_count("elsewhere/*"), 0);

	unlink("p/2024-03-01");
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
	assert_int_equal(stored_total("p", NULL), 6);
}

TEST(a_removed_directory_is_made_again)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("a/p", NO_LIMITS);
	write_minute(writer, NOON_NS);
	assert_int_equal(scratch_remove("a"), 0);
	write_minute(writer, NOON_NS + MINUTE_NS);

	assert_int_equal(stored_total("a/p", NULL), 6);
	assert_int_equal(scratch_count("a/p/.control"), 1);
}

TEST(windows_wait_in_bounded_memory_and_lose_no_weight)
{
	const int windows = 200, stacks = 200;
	const size_t max_bytes = MIB;
	CLEANUP(writer_free)
	struct writer *writer = open_writer("p", (struct writer_settings){ .max_waiting_bytes = max_bytes });

	scratch_write("p/2024-03-01", "in the way");
	for (int i = 0; i < windows; i++) {
		struct window window = make_window(NOON_NS + i * NS_PER_SECOND, NS_PER_SECOND, i * stacks, stacks);
		size_t own_bytes = window_bytes(&window);
		writer_submit(writer, &window);
		assert_in_range(writer_status(writer).waiting_bytes, own_bytes, max_bytes + 2 * own_bytes);
	}
	assert_int_equal(writer_status(writer).waiting, windows);

	unlink("p/2024-03-01");
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
	assert_int_equal(writer_status(writer).written, windows);
	assert_int_equal(stored_total("p", NULL), windows * stacks * (stacks + 1) / 2);
}

TEST(the_window_that_is_being_tried_counts_towards_the_bound)
{
	struct window large = make_window(NOON_NS, NS_PER_SECOND, 0, 4000);
	const size_t max_bytes = window_bytes(&large) * 3 / 2;
	CLEANUP(writer_free)
	struct writer *writer = open_writer("p", (struct writer_settings){ .max_waiting_bytes = max_bytes });

	scratch_write("p/2024-03-01", "in the way");
	writer_submit(writer, &large);
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), -EIO);
	for (int i = 1; i < 100; i++) {
		struct window window = make_window(NOON_NS + i * NS_PER_SECOND, NS_PER_SECOND, i * 200, 200);
		size_t own_bytes = window_bytes(&window);
		writer_submit(writer, &window);
		assert_in_range(writer_status(writer).waiting_bytes, own_bytes, max_bytes + own_bytes);
	}
}

TEST(a_write_cut_short_leaves_no_file)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("p", NO_LIMITS);
	struct rlimit before;
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, before.rlim_max });

	struct window window = make_window(NOON_NS, MINUTE_NS, 0, 3);
	writer_submit(writer, &window);
	int err = writer_flush(writer, PATIENCE_NS, NULL);
	size_t files = scratch_count("p/*/*");
	setrlimit(RLIMIT_FSIZE, &before);

	assert_int_equal(err, -EIO);
	assert_int_equal(files, 0);
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
	assert_int_equal(stored_total("p", NULL), 6);
}

struct request {
	const char *directory;
	uint64_t cut_ns;
	int err;
};

static void *ask(void *context)
{
	struct request *request = context;
	request->err = control_request_cut(request->directory, PATIENCE_NS, &request->cut_ns, NULL);
	return NULL;
}

static struct request ask_and_answer(struct control *control, const char *directory, uint64_t cut_ns)
{
	struct request request = { .directory = directory };
	pthread_t thread;
	assert_int_equal(pthread_create(&thread, NULL, ask, &request), 0);
	struct pollfd readable = { .fd = control_fd(control), .events = POLLIN };
	assert_int_equal(poll(&readable, 1, PATIENCE_NS / NS_PER_MS), 1);
	if (control_take_requests(control))
		control_answer(control, cut_ns);
	pthread_join(thread, NULL);
	assert_int_equal(poll(&readable, 1, 0), 0);
	return request;
}

TEST(cuts_are_answered_through_a_long_path_until_the_rate_limit)
{
	char path[NAME_MAX + 1] = "";
	memset(path, 'd', NAME_MAX);
	struct writer *writer = open_writer(path, NO_LIMITS);

	int granted = 0;
	struct request request;
	while (!(request = ask_and_answer(writer_control(writer), path, NOON_NS + granted)).err && granted < 100)
		assert_int_equal(request.cut_ns, NOON_NS + granted++);
	assert_int_equal(request.err, -EAGAIN);
	assert_true(granted >= 10);

	assert_int_equal(control_request_cut(path, NS_PER_MS, &request.cut_ns, NULL), -ETIMEDOUT);
	writer_free(writer);
	assert_int_equal(control_request_cut(path, PATIENCE_NS, &request.cut_ns, NULL), -ECONNREFUSED);
}

int main(void)
{
	log_level = LOG_LEVEL_ERROR;
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_window_is_three_files_that_the_world_cannot_read),
		SCRATCH_TEST(a_clock_set_back_overwrites_nothing),
		SCRATCH_TEST(a_directory_has_one_writer_at_a_time),
		SCRATCH_TEST(a_file_in_the_way_is_named_as_the_cause),
		SCRATCH_TEST(a_link_in_place_of_a_day_is_not_followed),
		SCRATCH_TEST(a_removed_directory_is_made_again),
		SCRATCH_TEST(windows_wait_in_bounded_memory_and_lose_no_weight),
		SCRATCH_TEST(the_window_that_is_being_tried_counts_towards_the_bound),
		SCRATCH_TEST(a_write_cut_short_leaves_no_file),
		SCRATCH_TEST(cuts_are_answered_through_a_long_path_until_the_rate_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
