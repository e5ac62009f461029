#include "story.h"

static struct processes *start_with_plugin(void)
{
	struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_EXEC, PARENT, 10);
	tell_map(processes, PARENT, 11, 0, "/program");
	tell_map(processes, PARENT, 12, 1, "/plugin");
	sample(processes, PARENT, 13);
	return processes;
}

TEST(a_process_that_did_not_change_in_a_gap_loses_nothing)
{
	CLEANUP(processes_free) struct processes *processes = start_with_plugin();
	struct process *process = processes_find(processes, PARENT, 13);
	const struct mapping *plugin = process_find_mapping(process, PAGE, 13);

	tell_gap(processes, 20, 30);
	assert_null(process_needs_maps(process, 19, 40));
	assert_ptr_equal(sample(processes, PARENT, 25), process);
	assert_ptr_equal(process_needs_maps(process, 25, 40), process);
	assert_false(TELL_MAPS(processes, PARENT, 40, "/program", "/plugin"));
	assert_ptr_equal(process_find_mapping(process, PAGE, 25), plugin);
	assert_null(process_needs_maps(process, 50, 50));
}

TEST(code_that_was_swapped_in_a_gap_has_no_name_inside_it)
{
	CLEANUP(processes_free) struct processes *processes = start_with_plugin();

	tell_gap(processes, 20, 30);
	assert_string_equal(path_at(processes, PARENT, 35, 0), "/program");
	assert_string_equal(path_at(processes, PARENT, 35, 1), "?");
	assert_true(TELL_MAPS(processes, PARENT, 40, "/program", "/other"));
	assert_string_equal(path_at(processes, PARENT, 19, 1), "/plugin");
	assert_string_equal(path_at(processes, PARENT, 25, 1), "?");
	assert_string_equal(path_at(processes, PARENT, 30, 1), "/other");
}

TEST(a_child_that_ended_unread_has_the_code_of_a_parent_from_before_watching)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_FORK, CHILD, 10);
	tell(processes, CHANGE_EXEC, CHILD, 20);
	struct process *child = sample(processes, CHILD, 15);
	assert_ptr_equal(process_needs_maps(child, 15, 30), processes_find(processes, PARENT, 30));
	TELL_MAPS(processes, PARENT, 30, "/shell");
	assert_null(process_needs_maps(child, 15, 40));
	assert_string_equal(path_at(processes, CHILD, 15, 0), "/shell");
}

TEST(a_reading_gives_way_to_what_was_mapped_while_it_ran)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	sample(processes, PARENT, 10);
	tell_map(processes, PARENT, 21, 1, "/newer");
	TELL_MAPS(processes, PARENT, 20, "/program", "/older");
	assert_string_equal(path_at(processes, PARENT, 25, 0), "/program");
	assert_string_equal(path_at(processes, PARENT, 25, 1), "/newer");
}

#define PAGES 12
#define STEPS 300
#define ROUNDS 200

/* Every mapping is of a new file, so that none is swapped out and in again unseen. */
static size_t play_with_losses(uint64_t seed)
{
	static char names[STEPS][sizeof("/1000")];
	static const char *truth[STEPS][PAGES];
	CLEANUP(processes_free) struct processes *processes = start_with_plugin();
	uint64_t gap_end = 0, first = 20;
	size_t named = 0;

	memset(truth, 0, sizeof(truth));
	truth[first - 1][0] = "/program";
	truth[first - 1][1] = "/plugin";
	for (uint64_t now = first; now < STEPS; now++) {
		uint64_t action = next_random(&seed) % 10, page = 1 + next_random(&seed) % (PAGES - 1);

		memcpy(truth[now], truth[now - 1], sizeof(truth[now]));
		if (action == 0 && now >= gap_end) {
			gap_end = now + 1 + next_random(&seed) % 10;
			tell_gap(processes, now, gap_end);
		} else if (action == 1) {
			tell_maps(processes, PARENT, now, truth[now], PAGES);
		} else if (action == 2) {
			truth[now][page] = NULL;
		} else if (action < 7) {
			snprintf(names[now], sizeof(names[now]), "/%u", (unsigned)now);
			truth[now][page] = names[now];
			if (now >= gap_end || next_random(&seed) % 2)
				tell_map(processes, PARENT, now, page, names[now]);
		}

		uint64_t then = now - next_random(&seed) % MIN(now - first + 1, 30);
		for (page = 0; page < PAGES; page++) {
			const char *path = path_at(processes, PARENT, then, page);
			if (!truth[then][page] || strcmp(path, "?") == 0)
				continue;
			assert_string_equal(path, truth[then][page]);
			named++;
		}
	}
	return named;
}

TEST(whatever_records_are_lost_no_code_gets_a_wrong_name)
{
	size_t named = 0;

	for (uint64_t seed = 1; seed <= ROUNDS; seed++)
		named += play_with_losses(seed);
	assert_true(named > ROUNDS * STEPS * PAGES / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_that_did_not_change_in_a_gap_loses_nothing),
		cmocka_unit_test(code_that_was_swapped_in_a_gap_has_no_name_inside_it),
		cmocka_unit_test(a_child_that_ended_unread_has_the_code_of_a_parent_from_before_watching),
		cmocka_unit_test(a_reading_gives_way_to_what_was_mapped_while_it_ran),
		cmocka_unit_test(whatever_records_are_lost_no_code_gets_a_wrong_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
