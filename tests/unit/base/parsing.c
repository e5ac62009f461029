#include <errno.h>

#include "base/clock.h"
#include "base/reader.h"
#include "base/text.h"
#include "base/units.h"
#include "unit.h"

TEST(durations_and_sizes_read_as_typed)
{
	uint64_t value;

	assert_int_equal(units_parse_duration("1h30m", &value), 0);
	assert_int_equal(value, 5400 * NS_PER_SECOND);
	assert_int_equal(units_parse_duration("0.25", &value), 0);
	assert_int_equal(value, 250 * NS_PER_MS);
	assert_int_equal(units_parse_size("1.5 gib", &value), 0);
	assert_int_equal(value, 1536 * MIB);
	assert_string_equal(units_size(value).text, "1.50 GiB");
}

TEST(malformed_quantities_are_refused)
{
	const char *malformed[] = { "", "-1", "1x", "s", "1.", "1,5s", "1h30", "1 2", "1e3", "1..2" };
	uint64_t value;

	for (size_t i = 0; i < LENGTH(malformed); i++) {
		assert_int_equal(units_parse_duration(malformed[i], &value), -EINVAL);
		assert_int_equal(units_parse_size(malformed[i], &value), -EINVAL);
		assert_int_equal(units_parse_count(malformed[i], &value), -EINVAL);
	}
	assert_int_equal(units_parse_duration("999999999d", &value), -ERANGE);
	assert_int_equal(units_parse_count("18446744073709551616", &value), -ERANGE);
}

TEST(unprintable_bytes_become_question_marks)
{
	char text[] = "a\nb\xff\xc3\xa9\xc0\xaf\xe2\x80\xa8\xc2\x9b\xe2\x82";
	text_make_printable(text);
	assert_string_equal(text, "a?b?\xc3\xa9??????");
}

TEST(reader_stays_failed_after_the_end)
{
	struct reader reader = reader_of("\xe5\x8e\x26\x7e\xfe\xffhi", 8);

	assert_int_equal(reader_uleb128(&reader), 624485);
	assert_int_equal(reader_sleb128(&reader), -2);
	assert_int_equal(reader_signed(&reader, 2), -2);
	assert_null(reader_string(&reader));
	assert_int_equal(reader_unsigned(&reader, 1), 0);
	assert_true(reader.failed);
}

TEST(min_and_max_evaluate_their_arguments_once)
{
	int left = 1, right = 5;

	assert_int_equal(MIN(left++, MAX(right++, 2)), 1);
	assert_int_equal(left, 2);
	assert_int_equal(right, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_and_sizes_read_as_typed),
		cmocka_unit_test(malformed_quantities_are_refused),
		cmocka_unit_test(unprintable_bytes_become_question_marks),
		cmocka_unit_test(min_and_max_evaluate_their_arguments_once),
		cmocka_unit_test(reader_stays_failed_after_the_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
