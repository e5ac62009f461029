/* What the daemon asks BPF to copy, after walks that lacked an address. */
#include "resolve/stack_lessons.h"

#include "base/clock.h"
#include "base/units.h"
#include "unit.h"

#define HEAP 0x55550000a008
#define OWN_TOP 0x7ffc00001230
#define TID 7

static struct stack_lessons lessons;
static struct stack_record record;
static struct unwind_result result;

static int set_up(UNUSED void **state)
{
	lessons = (struct stack_lessons){ 0 };
	record = (struct stack_record){ .origin.tid = TID, .time_ns = NS_PER_SECOND };
	result.other_stacks_used = 0;
	return 0;
}

static bool lack(uint64_t address)
{
	record.time_ns += NS_PER_MS;
	result.wanted_address = address;
	return stack_lessons_learn(&lessons, &record, &result);
}

static const struct wanted_range *find_range(uint32_t tid, uint64_t address)
{
	for (size_t i = 0; i < MAX_WANTED_RANGES; i++) {
		const struct wanted_range *range = &lessons.wanted.ranges[i];
		if (range->tid == tid && address - range->address < range->size)
			return range;
	}
	return NULL;
}

TEST(what_was_lacking_is_wanted_and_a_thread_s_share_is_bounded)
{
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		uint64_t address = HEAP + next_random(&seed) % MIB, bytes = 0;
		record.origin.tid = 1 + next_random(&seed) % 40;
		if (!find_range(record.origin.tid, address))
			assert_true(lack(address));
		assert_non_null(find_range(record.origin.tid, address));

		for (size_t i = 0; i < MAX_WANTED_RANGES; i++)
			bytes += lessons.wanted.ranges[i].tid == record.origin.tid ? lessons.wanted.ranges[i].size : 0;
		assert_in_range(bytes, STACK_PART_BYTES, 512 * KIB);
	}
}

TEST(a_deep_stack_is_learnt_in_few_samples)
{
	int misses = 0;

	for (uint64_t address = HEAP; address < HEAP + 200 * KIB; address += sizeof(address))
		if (!find_range(TID, address))
			misses += lack(address);
	assert_int_equal(misses, 5);
	assert_non_null(find_range(TID, HEAP));
}

TEST(a_thread_s_own_stack_is_wanted_for_all_threads)
{
	record.left_stack_top = OWN_TOP;
	assert_true(lack(OWN_TOP - 20 * KIB));
	assert_in_range(lessons.wanted.own_stack_bytes, 20 * KIB, 32 * KIB);
	assert_null(find_range(TID, OWN_TOP - 20 * KIB));
}

TEST(a_range_lasts_only_while_it_is_used)
{
	lack(HEAP);
	record.other_stack_count = 1;
	record.other_stacks[0] = (struct other_stack){ find_range(TID, HEAP)->address, 0, STACK_PART_BYTES };

	result.other_stacks_used = 1;
	record.time_ns += 60 * NS_PER_SECOND;
	assert_false(lack(0));
	assert_non_null(find_range(TID, HEAP));

	result.other_stacks_used = 0;
	record.time_ns += 60 * NS_PER_SECOND;
	assert_true(lack(0));
	assert_null(find_range(TID, HEAP));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(what_was_lacking_is_wanted_and_a_thread_s_share_is_bounded, set_up),
		cmocka_unit_test_setup(a_deep_stack_is_learnt_in_few_samples, set_up),
		cmocka_unit_test_setup(a_thread_s_own_stack_is_wanted_for_all_threads, set_up),
		cmocka_unit_test_setup(a_range_lasts_only_while_it_is_used, set_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
