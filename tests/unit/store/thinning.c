#include <fcntl.h>

#include "store/lease.h"
#include "store/thinning/fold.h"
#include "windows.h"

#define WINDOWS 12
#define WINDOW_NS (10 * MINUTE_NS)
#define STACKS 3000
#define WINDOW_TOTAL ((uint64_t)STACKS * (STACKS + 1) / 2)
#define FUNCTIONS 600
#define HEAVY 20
#define NO_LIMITS ((struct writer_settings){ .thins = true })

static uint64_t stem_of(int index)
{
	return NOON_NS + index * WINDOW_NS;
}

static void write_windows(int first, int count, struct writer_settings settings)
{
	CLEANUP(writer_free) struct writer *writer = open_writer("p", settings);

	for (int i = first; i < first + count; i++) {
		struct window window = make_window(stem_of(i), WINDOW_NS, 7 * i, STACKS);
		writer_submit(writer, &window);
		assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
	}
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
}

static void thin_to(uint64_t max_bytes)
{
	write_windows(0, 0, (struct writer_settings){ .max_bytes = max_bytes, .thins = true });
}

static uint64_t total_between(uint64_t since_ns, uint64_t until_ns)
{
	CLEANUP(store_free) struct store *store = NULL;
	CLEANUP(profile_free) struct profile *sum = NULL;

	assert_int_equal(store_open("p", &store, NULL), 0);
	assert_int_equal(store_sum(store, KIND_CPU,
				   &(struct profile_filter){ .since_ns = since_ns, .until_ns = until_ns }, &sum, NULL),
			 0);
	assert_int_equal(store_count_damaged(store), 0);
	return profile_total(sum);
}

static void assert_both_hours_exact(void)
{
	assert_int_equal(total_between(0, NOON_NS + HOUR_NS), WINDOWS / 2 * WINDOW_TOTAL);
	assert_int_equal(total_between(NOON_NS + HOUR_NS, 0), WINDOWS / 2 * WINDOW_TOTAL);
}

static bool is_whole(int index)
{
	char path[128];
	snprintf(path, sizeof(path), "p/%s.json", stem_path(stem_of(index)).text);
	return scratch_count(path);
}

static void remove_files(int index, const char *ending)
{
	char path[128];
	snprintf(path, sizeof(path), "p/%s.%s", stem_path(stem_of(index)).text, ending);
	assert_int_equal(unlink(path), 0);
}

TEST(the_oldest_hour_goes_first_and_nothing_is_rewritten_within_the_limit)
{
	write_windows(0, WINDOWS, NO_LIMITS);
	assert_int_equal(scratch_count("p/*/*.json"), WINDOWS);

	thin_to(900 * KIB);
	for (int i = 0; i < WINDOWS; i++)
		assert_int_equal(is_whole(i), i >= WINDOWS / 2);
	assert_both_hours_exact();
}

TEST(a_tight_limit_thins_as_windows_come_and_deletes_none)
{
	write_windows(0, WINDOWS, (struct writer_settings){ .max_bytes = 256 * KIB, .thins = true });
	assert_in_range(scratch_count("p/*/*.json"), 3, 4);
	assert_both_hours_exact();
}

/* A reader holds the daemon between writing and deleting, and the rest of a kill's states are made by hand. */
TEST(each_state_that_a_kill_can_leave_reads_exactly_and_is_cleared)
{
	CLEANUP(store_free) struct store *reader = NULL;

	write_windows(0, WINDOWS, NO_LIMITS);
	assert_int_equal(store_open("p", &reader, NULL), 0);
	struct writer *writer = open_writer("p", (struct writer_settings){ .max_bytes = 900 * KIB, .thins = true });
	while (scratch_count("p/*/*.json") == WINDOWS)
		writer_flush(writer, NS_PER_MS, NULL);
	writer_flush(writer, 100 * NS_PER_MS, NULL);
	writer_free(writer);
	assert_int_equal(scratch_count("p/*/*.json"), WINDOWS + 1);
	store_free(TAKE(reader));

	for (int i = WINDOWS / 2; i-- > 2;) {
		assert_both_hours_exact();
		remove_files(i, "json");
	}
	scratch_write("p/2024-03-01/20240301T130000.001Z.cpu.folded", "half;written 1\n");
	assert_both_hours_exact();
	write_windows(0, 0, NO_LIMITS);
	assert_int_equal(scratch_count("p/*/*"), 3 * (1 + WINDOWS / 2));
	assert_both_hours_exact();
}

TEST(windows_recorded_in_a_thinned_time_after_the_clock_was_set_back_count_too)
{
	write_windows(0, WINDOWS, NO_LIMITS);
	thin_to(900 * KIB);
	write_windows(0, 3, NO_LIMITS);
	assert_int_equal(total_between(0, 0), (WINDOWS + 3) * WINDOW_TOTAL);
	thin_to(400 * KIB);
	assert_int_equal(total_between(0, 0), (WINDOWS + 3) * WINDOW_TOTAL);
}

TEST(the_window_that_is_being_pushed_and_one_that_is_damaged_part_the_others)
{
	write_windows(0, WINDOWS, NO_LIMITS);
	CLEANUP(close) int fd = open("p", O_RDONLY | O_DIRECTORY);
	lease_for_pushing(fd, stem_of(1));
	lease_for_pushing(fd, stem_of(3));
	remove_files(8, "cpu.folded");
	remove_files(8, "cpu.pb.gz");

	thin_to(400 * KIB);
	for (int i = 0; i < WINDOWS; i++)
		assert_int_equal(is_whole(i), i == 3 || i == 8);
	assert_int_equal(total_between(0, stem_of(3)), 3 * WINDOW_TOTAL);
	assert_int_equal(total_between(stem_of(3), stem_of(8)), 5 * WINDOW_TOTAL);
	assert_int_equal(total_between(stem_of(9), 0), 3 * WINDOW_TOTAL);
}

/* Self and total of "f<number>". */
static void weigh_functions(const struct profile *profile, uint64_t weights[2][FUNCTIONS])
{
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		const struct sample *sample = &profile_samples(profile)[i];
		struct stack stack = profile_stack(profile, sample->stack);
		bool seen[FUNCTIONS] = { 0 };
		for (size_t j = 0; j < stack.depth; j++) {
			const char *name = profile_frame(profile, stack.frames[j]).name;
			long number = strtol(name + 1, NULL, 10);
			if (name[0] != 'f')
				continue;
			weights[0][number] += j + 1 == stack.depth ? sample->weight : 0;
			weights[1][number] += TAKE_OR(seen[number], true) ? 0 : sample->weight;
		}
	}
}

TEST(folding_keeps_the_weights_of_functions_that_are_heavy_only_in_sum)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(coarse_sum_release) struct coarse_sum sum = { 0 };
	uint64_t before[2][FUNCTIONS] = { 0 }, after[2][FUNCTIONS] = { 0 };
	uint64_t seed = 1;

	assert_int_equal(profile_new(NULL, &profile), 0);
	for (int i = 0; i < 20000; i++) {
		uint32_t frames[6];
		struct sample sample = { .weight = 1 + next_random(&seed) % 9 };
		for (size_t j = 0; j < LENGTH(frames); j++) {
			char name[16];
			uint64_t range = 1 + next_random(&seed) % FUNCTIONS;
			int number = (int)(next_random(&seed) % range);
			snprintf(name, sizeof(name), "f%d", number);
			assert_int_equal(profile_add_frame(profile,
							   &(struct frame){ .name = name, .address = 1 + i % 3 },
							   &frames[j]),
					 0);
		}
		assert_int_equal(profile_add_stack(profile, frames, LENGTH(frames), &sample.stack)
					 ?: profile_add_sample(profile, &sample),
				 0);
	}
	assert_int_equal(coarse_sum_add(&sum, profile), 0);
	assert_int_equal(coarse_sum_fold(&sum, &(struct fold_limits){ .stacks = 500, .functions = HEAVY }), 0);
	assert_int_equal(profile_total(sum.profile), profile_total(profile));
	assert_in_range(profile_sample_count(sum.profile), 1, profile_sample_count(profile) / 3);

	weigh_functions(profile, before);
	weigh_functions(sum.profile, after);
	for (int measure = 0; measure < 2; measure++) {
		for (int number = 0; number < FUNCTIONS; number++) {
			int heavier = 0;
			for (int other = 0; other < FUNCTIONS; other++)
				heavier += before[measure][other] > before[measure][number];
			assert_in_range(after[measure][number], heavier < HEAVY ? before[measure][number] : 0,
					before[measure][number]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(the_oldest_hour_goes_first_and_nothing_is_rewritten_within_the_limit),
		SCRATCH_TEST(a_tight_limit_thins_as_windows_come_and_deletes_none),
		SCRATCH_TEST(each_state_that_a_kill_can_leave_reads_exactly_and_is_cleared),
		SCRATCH_TEST(windows_recorded_in_a_thinned_time_after_the_clock_was_set_back_count_too),
		SCRATCH_TEST(the_window_that_is_being_pushed_and_one_that_is_damaged_part_the_others),
		SCRATCH_TEST(folding_keeps_the_weights_of_functions_that_are_heavy_only_in_sum),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
