#include <inttypes.h>

#include "allocation.h"
#include "format/folded_sum.h"
#include "profiles.h"

static void assert_reads_as(const char *input, const char *expected, uint64_t skipped, uint64_t first_skipped)
{
	struct format_result result = { 0 };

	assert_int_equal(read_bytes(input, strlen(input), &result, NULL), 0);
	assert_folded(result.profile, expected);
	assert_int_equal(result.skipped.count, skipped);
	assert_int_equal(result.skipped.first_line, first_skipped);
	profile_free(result.profile);
}

static void assert_refused(const char *input, const char *cause)
{
	struct format_result result = { 0 };
	struct problem problem = { "" };

	assert_int_not_equal(read_bytes(input, strlen(input), &result, &problem), 0);
	if (!strstr(problem.text, cause))
		fail_msg("\"%s\" lacks \"%s\"", problem.text, cause);
}

TEST(counts_are_exact_in_any_spelling)
{
	assert_reads_as("a 12.0\nb 1.2e1\nc +12\nd 012\ne 1200E-2\nf 0\n", "a 12\nb 12\nc 12\nd 12\ne 12\n", 0, 0);
	assert_reads_as("a 3\nb .25\nb 0.5\nc 0.30000000000000004\n", "a 3\nb 0.75\nc 0.3\n", 0, 0);
	assert_reads_as("a 9007199254740993\nb 9223372036854775808.0\n", "a 9007199254740993\nb 9223372036854775808\n",
			0, 0);
	assert_reads_as("a 0.125\nb 100000000000000000\n", "a 0.1\nb 100000000000000000\n", 0, 0);
	assert_refused("a 1\nb 18446744073709551616\n", "line 2");
	assert_refused("a 18446744073709551615\nb 1\n", "2^64");
	assert_refused("a 1e400\n", "2^64");
}

/* The second byte of "»" differs from ';' only in its top bit. */
TEST(a_stack_is_split_wherever_its_semicolons_fall)
{
	for (int width = 1; width < 200; width++) {
		char line[256];
		snprintf(line, sizeof(line), "x%0*d;»;:;<x 1\n", width, 0);
		CLEANUP(profile_free) struct profile *profile = profile_of(line);
		assert_int_equal(profile_stack(profile, 0).depth, 4);
		assert_folded(profile, line);
	}
}

TEST(lines_that_are_not_stacks_are_counted)
{
	assert_reads_as("a;b 1\n\nno count\na;c -4\na;d nan\na;e 1,5\na;b 2", "a;b 3\n", 4, 3);
	assert_reads_as("py-spy> Wrote raw data. Samples: 500 Errors: 7\n# a;b 9\nSampling at 99\n#1;b 2\n", "#1;b 2\n",
			3, 1);
}

TEST(other_tools_habits_are_understood)
{
	assert_reads_as("Profile of process 1234\nTotal samples: 7\nWeb Content 2\na;b 5\n", "Web Content 2\na;b 5\n",
			2, 1);
	assert_reads_as(" 4\nmain (app.py:3);run (app.py:10) 5\n", "[unknown] 4\nmain (app.py:3);run (app.py:10) 5\n",
			0, 0);
	assert_reads_as("a;;b 1\na;b; 2\na;b 3\na;bc 4\na 5\n", "a 5\na;[unknown];b 1\na;b 5\na;bc 4\n", 0, 0);
	assert_reads_as("a;worker 7 5\na;b 1\n", "a;b 1\na;worker_7 5\n", 0, 0);
	assert_refused("a;b 1 2\na;c 0 3\n", "two counts");
}

TEST(names_are_made_safe_and_lines_that_become_equal_are_merged)
{
	const char *const names[] = { "a;b", "a:b", "new\nline", "bad\xff", "job 12", "job 1.5", "tail ", "é" };
	CLEANUP(profile_free) struct profile *profile = NULL;

	assert_int_equal(profile_new(&(struct description){ .group_by = "process" }, &profile), 0);
	for (size_t i = 0; i < LENGTH(names); i++)
		assert_int_equal(add_sample(profile, names[i], NULL, "", (struct sample){ .weight = 1 }), 0);
	assert_int_equal(add_sample(profile, "job 12", NULL, "f", (struct sample){ .weight = 1 }), 0);
	assert_folded(profile, "a:b 2\nbad? 1\njob 12;f 1\njob_1.5 1\njob_12 1\nnew?line 1\ntail_ 1\né 1\n");
}

static char *repeated(const char *piece, size_t times, const char *end)
{
	char *text = malloc(strlen(piece) * times + strlen(end) + 1), *next = text;

	assert_non_null(text);
	for (size_t i = 0; i < times; i++)
		next = stpcpy(next, piece);
	stpcpy(next, end);
	return text;
}

TEST(limits_are_where_they_are_said_to_be)
{
	CLEANUP(free) char *deepest = repeated("f;", INPUT_MAX_DEPTH - 1, "f 1\n");
	CLEANUP(free) char *too_deep = repeated("f;", INPUT_MAX_DEPTH, "f 1\n");
	CLEANUP(free) char *too_long = repeated("0123456789abcdef", LINES_MAX_BYTES / 16, " 1\n");

	assert_reads_as(deepest, deepest, 0, 0);
	assert_refused(too_deep, "limit of 100000 frames");
	assert_refused(too_long, "limit of 16 MiB");
}

static int compare_strings(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* Pieces that are prefixes of one another, and that sort on both sides of ';' and of the space before a count. */
static void random_stack(uint64_t *seed, char *ret)
{
	static const char *const names[] = { "a",     "ab",    "a b",    "a!", "a.c",         "a<T>", "a_[k]", "a_[i]",
					     "b_[i]", "a_[j]", "[lost]", "--", "[x.so+0x1f]", "日本", "\"&\\", "_[k]" };

	for (uint64_t depth = 1 + next_random(seed) % 5; depth--;)
		ret = stpcpy(stpcpy(ret, names[next_random(seed) % LENGTH(names)]), depth ? ";" : " ");
}

static char *random_folded(uint64_t seed)
{
	char stacks[200][80], *text = calloc(LENGTH(stacks), sizeof(*stacks) + 24), *next = text;
	size_t count = 1 + next_random(&seed) % LENGTH(stacks);

	assert_non_null(text);
	for (size_t i = 0; i < count; i++)
		random_stack(&seed, stacks[i]);
	qsort(stacks, count, sizeof(*stacks), compare_strings);
	for (size_t i = 0; i < count; i++)
		if (!i || strcmp(stacks[i], stacks[i - 1]) != 0)
			next += sprintf(next, "%s%" PRIu64 "\n", stacks[i],
					1 + (next_random(&seed) << 23 >> next_random(&seed) % 54));
	return text;
}

TEST(folded_to_pprof_to_folded_is_identical)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		CLEANUP(free) char *text = random_folded(seed);
		CLEANUP(profile_free) struct profile *profile = profile_of(text);
		CLEANUP(bytes_release) struct bytes pprof = { 0 };
		struct format_result result = { 0 };

		assert_int_equal(write_bytes(profile, ".pb.gz", &pprof), 0);
		assert_int_equal(read_bytes(pprof.data, pprof.size, &result, NULL), 0);
		assert_false(result.folded);
		assert_folded(result.profile, text);
		profile_free(result.profile);
	}
}

TEST(a_full_disk_is_reported)
{
	CLEANUP(profile_free) struct profile *profile = profile_of("a;b 1\n");

	for (const char *const *suffix = (const char *[]){ ".folded", ".pb.gz", ".speedscope.json", NULL }; *suffix;
	     suffix++) {
		CLEANUP(fclose) FILE *full = fopen("/dev/full", "w");
		assert_non_null(full);
		assert_int_equal(format_write(format_find(*suffix), profile, full), -ENOSPC);
	}
}

static int convert_through(void *suffix)
{
	static const char text[] = "a;b_[i];c_[k] 1\na;d 2\n";
	CLEANUP(bytes_release) struct bytes packed = { 0 };
	CLEANUP(bytes_release) struct bytes again = { 0 };
	CLEANUP(bytes_release) struct bytes json = { 0 };
	struct format_result first = { 0 }, second = { 0 };

	int err = read_bytes(text, strlen(text), &first, NULL);
	err = err ?: write_bytes(first.profile, suffix, &packed);
	err = err ?: read_bytes(packed.data, packed.size, &second, NULL);
	err = err ?: write_bytes(second.profile, ".folded", &again);
	err = err ?: write_bytes(second.profile, ".speedscope.json", &json);
	if (!err) {
		assert_string_equal(again.data, text);
		assert_non_null(strstr(json.data, "\"c_[k]\""));
	}
	profile_free(first.profile);
	profile_free(second.profile);
	return err;
}

static int add_to_sum(struct folded_sum *sum, const char *text, uint32_t rate_hz, uint64_t total)
{
	CLEANUP(fclose) FILE *stream = fmemopen((void *)text, strlen(text), "r");
	assert_non_null(stream);
	return folded_sum_add(sum, stream, &(struct description){ .unit = UNIT_SAMPLES, .rate_hz = rate_hz }, total);
}

TEST(a_sum_takes_nothing_from_a_file_that_it_refuses)
{
	CLEANUP(folded_sum_free) struct folded_sum *sum = NULL;
	CLEANUP(profile_free) struct profile *profile = NULL;

	assert_int_equal(folded_sum_new(&sum), 0);
	assert_int_equal(add_to_sum(sum, "a;b 1\na;c 20\n", 99, 21), 0);
	assert_int_equal(add_to_sum(sum, "a;b 1\na;x 1\n", 99, 3), -EBADMSG);
	assert_int_equal(add_to_sum(sum, "a;b 1\na;x 1", 99, 2), -EBADMSG);
	assert_int_equal(add_to_sum(sum, "a;b 1\n", 999, 1), -EBADMSG);
	assert_int_equal(add_to_sum(sum, "a;b 300\n", 99, 300), 0);
	assert_int_equal(folded_sum_finish(sum, &profile, &(struct profile_filter){ 0 }, NULL), 0);
	assert_folded(profile, "a;b 301\na;c 20\n");
	assert_int_equal(profile_frame_count(profile), 3);
}

static int sum_two_files(UNUSED void *context)
{
	CLEANUP(folded_sum_free) struct folded_sum *sum = NULL;
	CLEANUP(profile_free) struct profile *profile = NULL;

	int err = folded_sum_new(&sum) ?: add_to_sum(sum, "a;b 1\n", 99, 1) ?: add_to_sum(sum, "a;b 1\na;c 2\n", 99, 3);
	err = err ?: folded_sum_finish(sum, &profile, &(struct profile_filter){ 0 }, NULL);
	if (!err)
		assert_int_equal(profile_total(profile), 4);
	return err;
}

TEST(any_allocation_may_fail)
{
	assert_true(fail_each_allocation(sum_two_files, NULL) > 20);
	assert_true(fail_each_allocation(convert_through, ".folded.gz") > 100);
	assert_true(fail_each_allocation(convert_through, ".pb.gz") > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_exact_in_any_spelling),
		cmocka_unit_test(a_stack_is_split_wherever_its_semicolons_fall),
		cmocka_unit_test(lines_that_are_not_stacks_are_counted),
		cmocka_unit_test(other_tools_habits_are_understood),
		cmocka_unit_test(names_are_made_safe_and_lines_that_become_equal_are_merged),
		cmocka_unit_test(limits_are_where_they_are_said_to_be),
		cmocka_unit_test(folded_to_pprof_to_folded_is_identical),
		cmocka_unit_test(a_full_disk_is_reported),
		cmocka_unit_test(a_sum_takes_nothing_from_a_file_that_it_refuses),
		cmocka_unit_test(any_allocation_may_fail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
