#include "allocation.h"
#include "base/clock.h"
#include "profiles.h"

#define START 1800000000u
#define AT(second) ((START + (second)) * NS_PER_SECOND)

static const struct description window = {
	.kind = KIND_OFFCPU,
	.unit = UNIT_MICROSECONDS,
	.start_ns = AT(0),
	.end_ns = AT(10),
	.duration_ns = 10 * NS_PER_SECOND,
	.group_by = "process",
};

static int make_window(struct profile **ret)
{
	int err = profile_new(&window, ret);
	err = err
		      ?: add_sample(*ret, "db", "io", "main;read;schedule_[k]",
				    (struct sample){ .second = START, .span = 10, .weight = 1000 });
	err = err ?: add_sample(*ret, "db", "net", "main;poll", (struct sample){ .second = START + 2, .weight = 7 });
	err = err ?: add_sample(*ret, "web", NULL, "main;poll", (struct sample){ .second = START + 8, .weight = 5 });
	return err ?: add_sample(*ret, NULL, NULL, "[lost]", (struct sample){ .second = START + 8, .weight = 1 });
}

static void assert_filtered(struct profile_filter filter, const char *expected)
{
	for (int flatten = 0; flatten < 2; flatten++) {
		CLEANUP(profile_free) struct profile *sum = NULL;
		struct profile *part = NULL;
		filter.flatten = flatten;
		assert_int_equal(make_window(&part), 0);
		assert_int_equal(profile_absorb(&sum, part, &filter, NULL), 0);
		assert_folded(sum, expected);
	}
}

TEST(labels_become_root_frames)
{
	assert_filtered((struct profile_filter){ 0 },
			"[lost] 1\ndb;main;poll 7\ndb;main;read;schedule_[k] 1000\nweb;main;poll 5\n");
	assert_filtered(
		(struct profile_filter){ .group_by = "thread,process" },
		"[lost] 1\n[no thread];web;main;poll 5\nio;db;main;read;schedule_[k] 1000\nnet;db;main;poll 7\n");
	assert_filtered((struct profile_filter){ .group_by = "" },
			"[lost] 1\nmain;poll 12\nmain;read;schedule_[k] 1000\n");
}

TEST(where_needs_every_key_and_any_of_its_values)
{
	struct condition where[] = { { .key = "thread", .value = "net" },
				     { .key = "thread", .value = "" },
				     { .key = "process", .value = "db" },
				     { .key = "process", .value = "web" } };

	assert_filtered((struct profile_filter){ .where = where, .where_count = 1 }, "db;main;poll 7\n");
	assert_filtered((struct profile_filter){ .where = where, .where_count = 4 },
			"db;main;poll 7\nweb;main;poll 5\n");
}

TEST(patterns_see_group_frames_and_suffixes)
{
	regex_t db, kernel, schedule;

	assert_int_equal(regcomp(&db, "^db$", 0) | regcomp(&kernel, "_\\[k]$", 0) | regcomp(&schedule, "^schedule$", 0),
			 0);
	assert_filtered((struct profile_filter){ .focus = &db, .ignore = &kernel }, "db;main;poll 7\n");
	assert_filtered((struct profile_filter){ .focus = &schedule }, "db;main;read;schedule_[k] 1000\n");
	regfree(&db);
	regfree(&kernel);
	regfree(&schedule);
}

TEST(a_period_takes_its_share_of_a_long_wait)
{
	assert_filtered((struct profile_filter){ .since_ns = AT(2), .until_ns = AT(5) },
			"db;main;poll 7\ndb;main;read;schedule_[k] 300\n");
	/* Nothing is known of half a second, so all of it is taken. */
	assert_filtered((struct profile_filter){ .until_ns = AT(0) + NS_PER_SECOND / 2 },
			"db;main;read;schedule_[k] 100\n");
	assert_filtered((struct profile_filter){ .since_ns = AT(10) }, "");
}

TEST(adjoining_periods_add_up_and_a_cut_is_fair_to_single_samples)
{
	uint64_t seed = 1, before_cut = 0;

	for (uint32_t i = 0; i < 10000; i++) {
		struct sample wait = { .stack = i,
				       .second = START + next_random(&seed) % 5,
				       .span = 1 + next_random(&seed) % 5,
				       .weight = next_random(&seed) };
		uint64_t cut_ns = AT(0) + next_random(&seed) * 4;
		assert_int_equal(sample_weight_between(&window, &wait, 0, cut_ns) +
					 sample_weight_between(&window, &wait, cut_ns, 0),
				 wait.weight);
		before_cut += sample_weight_between(&window, &(struct sample){ i, 0, START, 1, 1, 0, 0 }, 0,
						    AT(0) + NS_PER_SECOND / 4);
	}
	assert_in_range(before_cut, 2350, 2650);
}

static struct profile *described(const char *folded, struct description description)
{
	struct profile *profile = profile_of(folded);
	*profile_edit_description(profile) = description;
	return profile;
}

TEST(different_rates_are_summed_as_time)
{
	CLEANUP(profile_free)
	struct profile *sum = described("a 10\n", (struct description){ .unit = UNIT_SAMPLES, .rate_hz = 100 });

	assert_int_equal(
		profile_absorb(&sum, described("b 10\n", (struct description){ .unit = UNIT_SAMPLES, .rate_hz = 1000 }),
			       NULL, NULL),
		0);
	assert_int_equal(profile_description(sum)->unit, UNIT_NANOSECONDS);
	assert_folded(sum, "a 100000000\nb 10000000\n");
}

TEST(different_measures_are_refused_and_nothing_changes)
{
	CLEANUP(profile_free) struct profile *sum = described("a 10\n", window);
	struct problem problem;

	assert_int_equal(
		profile_absorb(&sum, described("b 1\n", (struct description){ .kind = KIND_CPU, .unit = UNIT_SAMPLES }),
			       NULL, &problem),
		-EINVAL);
	assert_non_null(strstr(problem.text, "offcpu (microseconds) with cpu (samples)"));
	assert_int_equal(profile_absorb(&sum, profile_of("b 1\n"), NULL, &problem), -EINVAL);
	assert_non_null(strstr(problem.text, "--kind"));
	assert_folded(sum, "a 10\n");
}

TEST(a_sum_covers_its_parts_time_and_weighs_their_quality)
{
	struct description first = window, second = window;

	first.has_quality = second.has_quality = true;
	first.whole_share = 1;
	second.start_ns = AT(20);
	second.end_ns = AT(30);
	CLEANUP(profile_free) struct profile *sum = described("a 30\n", first);
	assert_int_equal(profile_absorb(&sum, described("a 10\n", second), NULL, NULL), 0);
	assert_int_equal(profile_description(sum)->duration_ns, 20 * NS_PER_SECOND);
	assert_int_equal(profile_description(sum)->end_ns, AT(30));
	assert_float_equal(profile_description(sum)->whole_share, 0.75, 1e-6);
}

TEST(repeated_samples_do_not_grow_the_profile)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	uint64_t seed = 2;

	assert_int_equal(profile_new(&window, &profile), 0);
	for (int i = 0; i < 200000; i++)
		assert_int_equal(add_sample(profile, "db", NULL, "main",
					    (struct sample){ .second = START + next_random(&seed) % 600, .weight = 1 }),
				 0);
	assert_true(profile_bytes(profile) < 64 * KIB);
	profile_compact(profile);
	assert_int_equal(profile_sample_count(profile), 600);
	assert_folded(profile, "db;main 200000\n");
}

static int build_and_merge(UNUSED void *context)
{
	CLEANUP(profile_free) struct profile *part = NULL;
	CLEANUP(profile_free) struct profile *sum = NULL;
	CLEANUP(profile_free) struct profile *flat = NULL;

	int err = make_window(&part) ?: profile_new(NULL, &sum);
	err = err ?: profile_merge(sum, part, &(struct profile_filter){ .until_ns = AT(5) }, NULL);
	err = err ?: profile_absorb(&sum, TAKE(part), NULL, NULL);
	err = err ?: profile_flatten(sum, &flat);
	if (!err)
		assert_int_equal(profile_total(flat), 507 + 1013);
	return err;
}

TEST(any_allocation_may_fail)
{
	assert_true(fail_each_allocation(build_and_merge, NULL) > 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(labels_become_root_frames),
		cmocka_unit_test(where_needs_every_key_and_any_of_its_values),
		cmocka_unit_test(patterns_see_group_frames_and_suffixes),
		cmocka_unit_test(a_period_takes_its_share_of_a_long_wait),
		cmocka_unit_test(adjoining_periods_add_up_and_a_cut_is_fair_to_single_samples),
		cmocka_unit_test(different_rates_are_summed_as_time),
		cmocka_unit_test(different_measures_are_refused_and_nothing_changes),
		cmocka_unit_test(a_sum_covers_its_parts_time_and_weighs_their_quality),
		cmocka_unit_test(repeated_samples_do_not_grow_the_profile),
		cmocka_unit_test(any_allocation_may_fail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
