/* What keeps the program going when time, memory or its stderr runs short. */
#include <string.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/log_queue.h"
#include "base/rate_limit.h"
#include "base/reserve.h"
#include "unit.h"

#define LINES 20000

TEST(a_rate_limit_allows_its_burst_and_then_its_rate)
{
	struct rate_limit limit = { 0 };
	unsigned taken = 0;

	for (int i = 0; i < 100; i++)
		taken += rate_limit_take(&limit, 5000, 10, 3);
	assert_int_equal(taken, 3);
	for (uint64_t now = 5000; now <= 6000; now++)
		taken += rate_limit_take(&limit, now, 10, 3);
	assert_int_equal(taken, 3 + 100);
}

/* Runs it with a pipe for its stderr, and gives the other end. */
static FILE *in_child(void (*run)(int told_fd), pid_t *ret_pid)
{
	int log[2], told[2];
	char byte;

	assert_false(pipe(log) || pipe(told));
	fflush(NULL);
	if ((*ret_pid = fork()) == 0) {
		dup2(log[1], STDERR_FILENO);
		run(told[1]);
		_exit(0);
	}
	close(log[1]);
	close(told[1]);
	assert_int_equal(read(told[0], &byte, 1), 0);
	close(told[0]);
	return fdopen(log[0], "r");
}

static void log_much(int told_fd)
{
	log_queue_start(4096);
	for (int i = 0; i < LINES; i++)
		log_info("line %d", i);
	close(told_fd);
	pause();
}

TEST(each_line_that_an_unread_stderr_does_not_get_is_counted_in_its_place)
{
	pid_t pid;
	CLEANUP(fclose) FILE *log = in_child(log_much, &pid);
	long next = 0, dropped = 0;

	for (char line[256]; next < LINES && fgets(line, sizeof(line), log);) {
		long number = strtol(line + strcspn(line, "0123456789"), NULL, 10);
		if (strstr(line, "of this log dropped")) {
			dropped += number;
			next += number;
		} else {
			assert_int_equal(number, next++);
		}
	}
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	assert_int_equal(next, LINES);
	assert_in_range(dropped, LINES / 2, LINES - 1);
}

static void fail_for_good(UNUSED int told_fd)
{
	log_queue_start(4096);
	reserve_fill();
	WITH_RESERVE(true);
}

TEST(an_allocation_that_never_succeeds_ends_the_program_with_a_message)
{
	pid_t pid;
	CLEANUP(fclose) FILE *log = in_child(fail_for_good, &pid);
	char line[256] = "";
	int status;

	assert_non_null(fgets(line, sizeof(line), log));
	assert_non_null(strstr(line, "out of memory"));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, W_EXITCODE(EXIT_FAILURE, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rate_limit_allows_its_burst_and_then_its_rate),
		cmocka_unit_test(each_line_that_an_unread_stderr_does_not_get_is_counted_in_its_place),
		cmocka_unit_test(an_allocation_that_never_succeeds_ends_the_program_with_a_message),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
