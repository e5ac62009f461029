#include "base/proc.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "scratch.h"

static void ignore(UNUSED int number)
{
}

TEST(a_name_that_looks_like_fields_misleads_neither_reader)
{
	struct proc_stat stat;
	struct proc_status status;

	assert_int_equal(prctl(PR_SET_NAME, ") Z 1\nTgid:\t7"), 0);
	signal(SIGUSR2, ignore);
	assert_int_equal(proc_read_stat(&stat, AT_FDCWD, "/proc/%d/stat", getpid()), 0);
	assert_int_equal(stat.state, 'R');
	assert_int_equal(stat.parent_pid, getppid());
	assert_in_range(clock_read_ns(CLOCK_BOOTTIME) - stat.start_ns, 0, 600 * NS_PER_SECOND);

	assert_int_equal(proc_read_status(&status, AT_FDCWD, "/proc/self/status"), 0);
	assert_int_equal(status.state, 'R');
	assert_int_equal(status.inner_pid, getpid());
	assert_true(status.caught_signals >> (SIGUSR2 - 1) & 1);
	assert_false(status.caught_signals >> (SIGUSR1 - 1) & 1);
	assert_int_equal(proc_read_stat(&stat, AT_FDCWD, "/proc/0/stat"), -ENOENT);
}

TEST(keys_after_a_long_list_of_groups_are_found)
{
	FILE *file = fopen("status", "w");
	struct proc_status status;

	fputs("State:\tT (stopped)\nTgid:\t900\nUid:\t1\t2\t3\t4\nGroups:\t", file);
	for (int group = 0; group < 65536; group++)
		fprintf(file, "%d ", group);
	fputs("\nNStgid:\t900\t5\nSigCgt:\t0000000000000014\n", file);
	fclose(file);

	assert_int_equal(proc_read_status(&status, AT_FDCWD, "status"), 0);
	assert_int_equal(status.state, 'T');
	assert_int_equal(status.pid, 900);
	assert_int_equal(status.inner_pid, 5);
	assert_int_equal(status.file_uid, 4);
	assert_int_equal(status.caught_signals, 0x14);
}

TEST(only_a_regular_file_is_opened)
{
	struct stat status;

	fclose(fopen("file", "w"));
	assert_false(mkfifo("fifo", 0600) || symlink("file", "link"));
	assert_int_equal(close(file_open_regular(AT_FDCWD, "link", 0, &status)), 0);
	assert_int_equal(file_open_regular(AT_FDCWD, "link", O_NOFOLLOW, &status), FILE_NOT_REGULAR);
	assert_int_equal(file_open_regular(AT_FDCWD, "fifo", 0, &status), FILE_NOT_REGULAR);
	assert_int_equal(file_open_regular(AT_FDCWD, "/dev/null", 0, &status), FILE_NOT_REGULAR);
	assert_int_equal(file_open_regular(AT_FDCWD, "none", 0, &status), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_that_looks_like_fields_misleads_neither_reader),
		SCRATCH_TEST(keys_after_a_long_list_of_groups_are_found),
		SCRATCH_TEST(only_a_regular_file_is_opened),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
