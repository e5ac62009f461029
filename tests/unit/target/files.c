#include "target/files.h"

#include "base/clock.h"
#include "scratch.h"

static struct mapping mapping_of(const char *path, uint64_t seen_ns)
{
	struct stat status = scratch_stat(path);
	return (struct mapping){ .seen_ns = seen_ns, .file = { status.st_dev, status.st_ino, 0 } };
}

static void check_reuse(bool asks_worker)
{
	CLEANUP(target_io_free) struct target_io *io = NULL;
	struct opened_file file;

	assert_int_equal(target_io_new(NULL, &io), 0);
	scratch_write("program", "first");
	scratch_write("other", "first");
	assert_int_equal(files_open_beneath(io, ".", "program", &file), 0);
	file.is_local &= !asks_worker;

	struct mapping same = mapping_of("program", clock_monotonic_ns());
	struct mapping other = mapping_of("other", clock_monotonic_ns());
	struct mapping of_older_contents = mapping_of("program", 0);
	assert_true(files_is_mapped(io, &file, &same));
	assert_false(files_is_mapped(io, &file, &other));
	assert_false(files_is_mapped(io, &file, &of_older_contents));

	scratch_write("program", "written over");
	same.seen_ns = clock_monotonic_ns();
	assert_false(files_is_mapped(io, &file, &same));
	target_io_close(io, file.fd);
}

TEST(an_open_file_stands_only_for_mappings_of_its_contents)
{
	check_reuse(false);
	check_reuse(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCRATCH_TEST(an_open_file_stands_only_for_mappings_of_its_contents) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
