/* The number of waits and the longest wait, through everything that copies a sample. */
#include "base/clock.h"
#include "profile/labels.h"
#include "profiles.h"

#define START 1800000000u
#define AT(second) ((START + (second)) * NS_PER_SECOND)

static const struct description window = {
	.kind = KIND_OFFCPU,
	.unit = UNIT_MICROSECONDS,
	.start_ns = AT(0),
	.end_ns = AT(10),
	.duration_ns = 10 * NS_PER_SECOND,
};

static struct profile *two_threads_reading(void)
{
	const struct sample early = { .second = START, .span = 4, .weight = 4000, .waits = 40, .longest_us = 300 };
	const struct sample late = { .second = START + 8, .weight = 900, .waits = 1, .longest_us = 900 };
	struct profile *profile = NULL;

	assert_int_equal(profile_new(&window, &profile), 0);
	assert_int_equal(add_sample(profile, "db", "first", "main;read", early), 0);
	assert_int_equal(add_sample(profile, "db", "second", "main;read", late), 0);
	return profile;
}

static void assert_waits(const struct profile *profile, struct profile_filter filter, uint64_t waits,
			 uint64_t longest_us)
{
	CLEANUP(profile_free) struct profile *sum = NULL;

	filter.flatten = filter.drop_time = true;
	assert_int_equal(profile_new(NULL, &sum), 0);
	assert_int_equal(profile_merge(sum, profile, &filter, NULL), 0);
	profile_compact(sum);
	assert_int_equal(profile_sample_count(sum), 1);
	assert_int_equal(profile_samples(sum)->waits, waits);
	assert_int_equal(profile_samples(sum)->longest_us, longest_us);
}

TEST(counts_add_up_and_the_longest_does_not)
{
	CLEANUP(profile_free) struct profile *profile = two_threads_reading();
	CLEANUP(profile_free) struct profile *again = two_threads_reading();

	assert_waits(profile, (struct profile_filter){ 0 }, 41, 900);
	assert_int_equal(profile_merge(profile, again, NULL, NULL), 0);
	assert_waits(profile, (struct profile_filter){ 0 }, 82, 900);
}

TEST(a_filter_keeps_its_share)
{
	CLEANUP(profile_free) struct profile *profile = two_threads_reading();

	assert_waits(profile, (struct profile_filter){ .until_ns = AT(1) }, 10, 300);
	assert_waits(profile, (struct profile_filter){ .since_ns = AT(1) }, 31, 900);
}

TEST(both_survive_pprof)
{
	CLEANUP(profile_free) struct profile *profile = two_threads_reading();
	CLEANUP(bytes_release) struct bytes pprof = { 0 };
	struct format_result result = { 0 };

	assert_int_equal(write_bytes(profile, ".pb.gz", &pprof), 0);
	assert_int_equal(read_bytes(pprof.data, pprof.size, &result, NULL), 0);
	assert_waits(result.profile, (struct profile_filter){ 0 }, 41, 900);
	assert_waits(result.profile, (struct profile_filter){ .until_ns = AT(4) }, 40, 300);
	profile_free(result.profile);
}

TEST(every_word_is_found_by_its_name)
{
	for (enum label_id label = 0; label < LABEL_COUNT; label++)
		assert_int_equal(label_find(label_names[label]), label);
	for (enum wait_reason reason = 0; reason < REASON_COUNT; reason++)
		assert_int_equal(reason_find(reason_name(reason)), reason);
	for (enum socket_role role = 0; role < SOCKET_ROLE_COUNT; role++)
		assert_int_equal(socket_role_find(socket_role_name(role)), role);
	assert_int_equal(label_find("colour"), LABEL_COUNT);
	assert_non_null(strstr(label_list().text, label_names[LABEL_COUNT - 1]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_add_up_and_the_longest_does_not),
		cmocka_unit_test(a_filter_keeps_its_share),
		cmocka_unit_test(both_survive_pprof),
		cmocka_unit_test(every_word_is_found_by_its_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
