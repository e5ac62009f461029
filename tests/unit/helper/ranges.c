#include "helper/elf/ranges.h"

#include "unit.h"

#define SPACE 300
#define RANGE_COUNT 60

TEST(finds_exactly_the_ranges_that_hold_an_address_latest_start_first)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20; round++) {
		struct ranges ranges = { 0 };
		uint64_t starts[RANGE_COUNT];
		uint64_t ends[RANGE_COUNT];

		for (uint64_t i = 0; i < RANGE_COUNT; i++) {
			starts[i] = next_random(&seed) % SPACE;
			ends[i] = starts[i] + next_random(&seed) % (i % 10 ? 8 : 100);
			assert_int_equal(ranges_add(&ranges, starts[i], ends[i], i), 0);
		}
		ranges_sort(&ranges);

		for (uint64_t address = 0; address < SPACE + 100; address++) {
			const struct range *found = ranges_find(&ranges, address);
			for (uint64_t start = address + 1; start--;) {
				for (uint64_t i = 0; i < RANGE_COUNT; i++) {
					if (starts[i] != start || address >= ends[i])
						continue;
					assert_non_null(found);
					assert_int_equal(found->value, i);
					found = ranges_find_next(&ranges, found, address);
				}
			}
			assert_null(found);
		}
		ranges_release(&ranges);
	}
}

TEST(leaves_out_ranges_that_cannot_be_code)
{
	struct ranges ranges = { 0 };

	assert_int_equal(ranges_add(&ranges, 10, 10, 0), 0);
	assert_int_equal(ranges_add(&ranges, UINT64_MAX - 1, 20, 0), 0);
	assert_int_equal(ranges_add(&ranges, 5, UINT64_C(1) << 40, 0), 0);
	ranges_sort(&ranges);
	assert_null(ranges_find(&ranges, 10));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_exactly_the_ranges_that_hold_an_address_latest_start_first),
		cmocka_unit_test(leaves_out_ranges_that_cannot_be_code),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
