#include "base/memory_stream.h"

#include <stdint.h>

#include "allocation.h"
#include "unit.h"

#define LINES 10000
#define LINE_BYTES sizeof("12345")

static int write_and_read_lines(void *max_bytes)
{
	CLEANUP(memory_stream_release) struct memory_stream stream = { 0 };

	int err = memory_stream_open(&stream, *(size_t *)max_bytes);
	if (err)
		return err;
	for (int line = 0; line < LINES; line++)
		fprintf(stream.file, "%05d\n", line);
	err = memory_stream_close(&stream);
	assert_true(stream.bytes.count <= *(size_t *)max_bytes);
	if (err)
		return err;

	char *next = stream.bytes.items;
	for (int line = 0; line < LINES; line++)
		assert_int_equal(strtol(next, &next, 10), line);
	assert_string_equal(next, "\n");
	return 0;
}

TEST(the_text_is_whole_or_an_error_when_memory_runs_out)
{
	assert_true(fail_each_allocation(write_and_read_lines, &(size_t){ SIZE_MAX }) > 3);
}

TEST(one_byte_past_the_bound_is_an_error)
{
	assert_int_equal(write_and_read_lines(&(size_t){ LINES * LINE_BYTES }), 0);
	assert_int_equal(write_and_read_lines(&(size_t){ LINES * LINE_BYTES - 1 }), -E2BIG);
}

TEST(nothing_written_is_an_empty_string)
{
	CLEANUP(memory_stream_release) struct memory_stream stream = { 0 };

	assert_int_equal(memory_stream_open(&stream, 0), 0);
	assert_int_equal(memory_stream_close(&stream), 0);
	assert_string_equal(stream.bytes.items, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_text_is_whole_or_an_error_when_memory_runs_out),
		cmocka_unit_test(one_byte_past_the_bound_is_an_error),
		cmocka_unit_test(nothing_written_is_an_empty_string),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
