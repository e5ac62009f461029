/* Following a perf map on disk. */
#include "runtime/perf_map/file.h"
#include "scratch.h"

#define NAME "perf-1.map"

/* Returns how many bytes there were to parse. */
static size_t poll_file(struct jit_file *file)
{
	CLEANUP(close) int directory = open(".", O_PATH | O_CLOEXEC);
	struct jit_chunk chunk;
	size_t bytes = 0;

	do {
		chunk = jit_file_read(file, directory);
		bytes += chunk.size;
		free(chunk.bytes);
	} while (chunk.has_more);
	return bytes;
}

/* Changes the file's last line, and makes sure that its time changes too. */
static void write_tail(size_t size, int version)
{
	CLEANUP(close) int fd = open(NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct timespec times[] = { { .tv_sec = version }, { .tv_sec = version } };

	assert_int_equal(pwrite(fd, &version, sizeof(version), (off_t)(size - sizeof(version))), sizeof(version));
	assert_int_equal(futimens(fd, times), 0);
}

TEST(a_large_map_whose_tail_keeps_changing_is_not_parsed_again_each_time)
{
	struct jit_file file = { .inner_pid = 1, .uid = geteuid(), .fd = -1 };
	size_t size = JIT_FILE_MAX_BACKLOG_BYTES, parsed = 0;

	for (int version = 1; version <= 10; version++) {
		write_tail(size, version);
		parsed += poll_file(&file);
	}
	assert_int_equal(parsed, size);
	assert_int_equal(file.state, JIT_FILE_OUTDATED);

	file.pace.next_ns = clock_monotonic_ns();
	assert_int_equal(poll_file(&file), size);
	assert_int_equal(file.state, JIT_FILE_READ);
	close(file.fd);
}

TEST(a_small_map_is_read_again_at_once)
{
	struct jit_file file = { .inner_pid = 1, .uid = geteuid(), .fd = -1 };

	for (int version = 1; version <= 10; version++) {
		write_tail(KIB, version);
		assert_int_equal(poll_file(&file), KIB);
	}
	close(file.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_large_map_whose_tail_keeps_changing_is_not_parsed_again_each_time),
		SCRATCH_TEST(a_small_map_is_read_again_at_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
