/* What a parser can and cannot do once it is confined. Each case runs in a child, as confinement is for good. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/units.h"
#include "helper/elf/file_map.h"
#include "helper/sandbox.h"
#include "unit.h"

#define FILE_BYTES (24 * MIB + 100)
#define PAGE_LIMIT_BYTES MIB

static int status_of(int (*run)(int fd))
{
	CLEANUP(close) int fd = memfd_create("file", MFD_CLOEXEC);
	int status = -1;

	for (uint32_t offset = 0; offset < FILE_BYTES; offset += 4096)
		assert_int_equal(pwrite(fd, &offset, sizeof(offset), offset), sizeof(offset));
	pid_t child = fork();
	if (!child)
		_exit(run(fd));
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int try_to_reach_out(int fd)
{
	struct stat status;
	pid_t self = getpid();

	return sandbox_drop_privileges() || sandbox_seal(GIB) || fcntl(fd, F_SETOWN, self) == 0 ||
	       fcntl(fd, F_SETSIG, SIGURG) == 0 || stat("/", &status) == 0 ||
	       fstatat(fd, "/", &status, AT_EMPTY_PATH) == 0;
}

TEST(it_can_neither_have_signals_sent_nor_test_a_path)
{
	assert_int_equal(status_of(try_to_reach_out), 0);
}

static size_t resident_bytes(int statm_fd)
{
	char text[128] = "";

	return pread(statm_fd, text, sizeof(text) - 1, 0) > 0 ? strtoul(strchr(text, ' '), NULL, 10) * getpagesize()
							      : 0;
}

static int read_at_random(int fd)
{
	int statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	struct file_map map;
	uint64_t seed = 1;

	if (file_map_limit(PAGE_LIMIT_BYTES) || sandbox_drop_privileges() || sandbox_seal(GIB) ||
	    file_map_open(fd, &map))
		return 1;

	size_t before = resident_bytes(statm_fd);
	for (int i = 0; i < 3000; i++) {
		uint32_t offset = next_random(&seed) % (FILE_BYTES / 4096 + 1) * 4096;
		if (memcmp(map.bytes + offset, &offset, sizeof(offset)) != 0)
			return 2;
	}
	/* The rest is for code that runs for the first time. A sanitizer has pages of its own for all that is read. */
	return !IS_SANITIZED && resident_bytes(statm_fd) > before + 2 * PAGE_LIMIT_BYTES ? 3 : 0;
}

TEST(any_part_of_a_file_can_be_read_and_only_so_much_stays_resident)
{
	assert_int_equal(status_of(read_at_random), 0);
}

static int write_to_file(int fd)
{
	struct file_map map;

	if (file_map_limit(PAGE_LIMIT_BYTES) || file_map_open(fd, &map))
		return 1;
	*(volatile char *)map.bytes = 1;
	return 0;
}

TEST(a_real_fault_still_ends_it)
{
	assert_int_equal(status_of(write_to_file), SIGSEGV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_can_neither_have_signals_sent_nor_test_a_path),
		cmocka_unit_test(any_part_of_a_file_can_be_read_and_only_so_much_stays_resident),
		cmocka_unit_test(a_real_fault_still_ends_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
