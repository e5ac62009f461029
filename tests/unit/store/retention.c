#include "windows.h"

#define PLANTED_BYTES (256 * KIB)

static bool is_stored(uint64_t stem)
{
	char pattern[128];
	snprintf(pattern, sizeof(pattern), "p/%s.*", stem_path(stem).text);
	return scratch_count(pattern);
}

static void plant(uint64_t stem)
{
	char path[128];
	snprintf(path, sizeof(path), "p/%s.offcpu.folded.gz", stem_path(stem).text);
	scratch_write(path, "");
	assert_int_equal(truncate(path, PLANTED_BYTES), 0);
}

static uint64_t hours_ago(int hours)
{
	return (clock_wall_ns() / HOUR_NS - hours) * HOUR_NS;
}

TEST(age_deletes_only_the_daemons_own_files)
{
	static const char *const strangers[] = {
		"p/notes.txt",
		"p/20240301T120000.000Z.json",
		"p/" NOON_STEM ".cpu.svg",
		"p/" NOON_STEM ".mine.folded",
		"p/" NOON_STEM ".cpu.folded.bak",
		"p/" NOON_STEM ".json.tmp",
		"p/" NOON_STEM ".wall.folded/inside",
		"p/2024-03-01/20240302T120000.000Z.json",
		"p/2024-02-30/20240230T120000.000Z.json",
		"p/saved/20240301T120000.000Z.json",
		"outside/20240303T120000.000Z.json",
	};
	for (size_t i = 0; i < LENGTH(strangers); i++)
		scratch_write(strangers[i], "keep");
	assert_false(symlink("../outside", "p/2024-03-03") || symlink("../notes.txt", "p/" NOON_STEM ".cpu.pb.gz"));
	scratch_write("p/" NOON_STEM ".json", "{}");
	scratch_write("p/" NOON_STEM ".cpu.folded", "a 1\n");
	plant(NOON_NS - 48 * HOUR_NS);
	uint64_t recent = hours_ago(1);
	plant(recent);

	CLEANUP(writer_free)
	struct writer *writer = open_writer("p", (struct writer_settings){ .keep_ns = 3 * HOUR_NS });
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);

	for (size_t i = 0; i < LENGTH(strangers); i++)
		assert_int_equal(scratch_count(strangers[i]), 1);
	assert_int_equal(scratch_count("p/" NOON_STEM ".cpu.pb.gz"), 1);
	assert_int_equal(scratch_count("p/" NOON_STEM ".json") + scratch_count("p/" NOON_STEM ".cpu.folded"), 0);
	assert_int_equal(scratch_count("p/2024-02-28"), 0);
	assert_true(is_stored(recent));
}

TEST(size_deletes_the_oldest_and_never_the_last)
{
	for (int hour = 0; hour < 5; hour++)
		plant(NOON_NS + hour * HOUR_NS);

	CLEANUP(writer_free)
	struct writer *writer = open_writer("p", (struct writer_settings){ .max_bytes = 3 * PLANTED_BYTES });
	write_minute(writer, NOON_NS + 5 * HOUR_NS);
	for (int hour = 0; hour <= 5; hour++)
		assert_int_equal(is_stored(NOON_NS + hour * HOUR_NS), hour >= 3);

	writer_configure(writer, &(struct writer_settings){ .max_bytes = 1, .keep_ns = 1 });
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
	assert_int_equal(scratch_count("p/*/*"), 3);
	assert_true(is_stored(NOON_NS + 5 * HOUR_NS));
}

TEST(room_made_by_hand_is_noticed)
{
	plant(NOON_NS - 48 * HOUR_NS);
	plant(NOON_NS - 24 * HOUR_NS);
	CLEANUP(writer_free)
	struct writer *writer = open_writer("p", (struct writer_settings){ .max_bytes = 2 * PLANTED_BYTES });
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);

	assert_int_equal(scratch_remove("p/2024-02-29"), 0);
	write_minute(writer, NOON_NS);
	assert_true(is_stored(NOON_NS - 48 * HOUR_NS));
}

TEST(after_the_clock_is_set_back_the_new_windows_are_kept)
{
	uint64_t future = hours_ago(-48), now = hours_ago(1);
	plant(future);
	CLEANUP(writer_free) struct writer *writer = open_writer("p", (struct writer_settings){ 0 });
	write_minute(writer, now);
	write_minute(writer, now + MINUTE_NS);

	writer_configure(writer, &(struct writer_settings){ .max_bytes = PLANTED_BYTES });
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
	assert_false(is_stored(future));
	assert_int_equal(stored_total("p", NULL), 12);
}

TEST(temporary_files_of_a_killed_run_are_removed)
{
	scratch_write("p/2024-03-01/.20240301T120000.000Z.cpu.folded.tmp", "half a li");
	scratch_write("p/2024-03-01/.mine.tmp", "keep");
	CLEANUP(writer_free) struct writer *writer = open_writer("p", (struct writer_settings){ 0 });
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);

	assert_int_equal(scratch_count("p/*/.2024*"), 0);
	assert_int_equal(scratch_count("p/*/.mine.tmp"), 1);
}

TEST(every_name_reads_back_as_it_was_made)
{
	uint64_t seed = 1;
	for (int i = 0; i < 2000; i++) {
		uint64_t stem = next_random(&seed) * 2 * NS_PER_SECOND + next_random(&seed) % 1000 * NS_PER_MS, day_ns;
		struct stem_name name = stem_possible_name(stem, i % STEM_NAME_COUNT);
		struct stem_parts parts;
		assert_true(stem_parse_file_name(name.text, &parts) && !parts.temporary);
		assert_string_equal(stem_file_name(parts.time_ns, parts.kind, parts.file).text, name.text);
		assert_true(stem_parse_file_name(stem_temporary_name(stem, parts.kind, parts.file).text, &parts));
		assert_true(parts.temporary && parts.time_ns == stem);
		assert_true(stem_parse_day(stem_day(stem).text, &day_ns) && day_ns == stem - stem % STEM_NS_PER_DAY);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(age_deletes_only_the_daemons_own_files),
		SCRATCH_TEST(size_deletes_the_oldest_and_never_the_last),
		SCRATCH_TEST(room_made_by_hand_is_noticed),
		SCRATCH_TEST(after_the_clock_is_set_back_the_new_windows_are_kept),
		SCRATCH_TEST(temporary_files_of_a_killed_run_are_removed),
		cmocka_unit_test(every_name_reads_back_as_it_was_made),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
