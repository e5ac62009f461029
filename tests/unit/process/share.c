#include <malloc.h>

#include "story.h"

#define FORKS 2000
#define MAPPINGS 1500

static size_t heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();
	return heap.uordblks + heap.hblkhd;
}

TEST(forks_share_their_parents_mappings)
{
	size_t before = heap_bytes();
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_EXEC, PARENT, 1);
	for (uint64_t page = 0; page < MAPPINGS; page++)
		tell_map(processes, PARENT, 2, page, "/library");
	for (uint32_t pid = CHILD; pid < CHILD + FORKS; pid++) {
		tell(processes, CHANGE_FORK, pid, 3);
		tell_map(processes, pid, 4, pid % MAPPINGS, "/own");
	}
	processes_prune(processes, 10, 10);
	assert_string_equal(path_at(processes, CHILD + 7, 10, CHILD + 7), "/own");
	assert_string_equal(path_at(processes, CHILD + 7, 10, CHILD + 8), "/library");
	assert_true(processes_bytes(processes) < 4 * MIB);
	assert_true(heap_bytes() <= before + processes_bytes(processes) * 11 / 10);
}

TEST(forks_from_before_watching_share_theirs_too)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);
	static const char *paths[MAPPINGS];

	for (uint32_t pid = CHILD; pid < CHILD + FORKS / 10; pid++) {
		for (size_t page = 0; page < MAPPINGS; page++)
			paths[page] = page == pid ? "/own" : "/library";
		sample(processes, pid, pid);
		tell_maps(processes, pid, pid, paths, MAPPINGS);
	}
	for (uint32_t pid = CHILD; pid < CHILD + FORKS / 10; pid++)
		for (size_t page = 0; page < MAPPINGS; page++)
			assert_string_equal(path_at(processes, pid, 1, page), page == pid ? "/own" : "/library");
	assert_true(processes_bytes(processes) < MIB);
}

static void map_long_paths(struct processes *processes, uint32_t pid, size_t count, bool are_distinct)
{
	char path[4000];

	memset(path, 'x', sizeof(path) - 1);
	path[sizeof(path) - 1] = '\0';
	for (size_t i = 0; i < count; i++) {
		path[snprintf(path, sizeof(path), "/%u/%zu", pid, are_distinct ? i : 0)] = '/';
		tell_map(processes, pid, 2, i, path);
	}
}

TEST(a_path_is_kept_once)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);
	tell(processes, CHANGE_EXEC, PARENT, 1);
	const struct process *process = sample(processes, PARENT, 1);

	map_long_paths(processes, PARENT, 10000, false);
	assert_false(process->is_over_share);
	assert_true(processes_bytes(processes) < 2 * MIB);
}

TEST(greedy_targets_stay_within_the_budget_and_leave_room_for_others)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(4 * MIB);

	for (uint32_t pid = CHILD; pid < CHILD + 10; pid++) {
		tell(processes, CHANGE_EXEC, pid, 1);
		const struct process *greedy = sample(processes, pid, 1);
		map_long_paths(processes, pid, 1000, true);
		assert_true(greedy->is_over_share);
		assert_string_equal(path_at(processes, pid, 3, 999), "?");
		assert_true(processes_bytes(processes) <= (pid == CHILD ? MIB + 16 * KIB : 4 * MIB));
	}

	tell(processes, CHANGE_EXEC, PARENT, 3);
	const struct process *modest = sample(processes, PARENT, 3);
	for (uint64_t page = 0; page < 100; page++)
		tell_map(processes, PARENT, 4, page, "/library");
	assert_false(modest->is_over_share);
	assert_string_equal(path_at(processes, PARENT, 5, 99), "/library");
}

TEST(a_bystander_is_followed_only_so_far_and_is_read_when_it_becomes_a_target)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_EXEC, PARENT, 1);
	tell_map(processes, PARENT, 2, 0, "/program");
	tell_map(processes, PARENT, 2, 1, "/closed");
	for (uint64_t page = 10; page < 60000; page++)
		tell_map(processes, PARENT, 3, page, "");
	tell_map(processes, PARENT, 9, 2, "/late");
	tell_map(processes, PARENT, 10, 1, "/opened");
	assert_true(processes_bytes(processes) < MIB);

	struct process *process = sample(processes, PARENT, 20);
	assert_string_equal(path_at(processes, PARENT, 20, 0), "/program");
	assert_string_not_equal(path_at(processes, PARENT, 20, 1), "/closed");
	assert_string_equal(path_at(processes, PARENT, 20, 2), "?");
	assert_ptr_equal(process_needs_maps(process, 20, 21), process);
	TELL_MAPS(processes, PARENT, 21, "/program", "/opened", "/late");
	assert_string_equal(path_at(processes, PARENT, 20, 1), "/opened");
	assert_string_equal(path_at(processes, PARENT, 20, 2), "/late");
	assert_string_equal(path_at(processes, PARENT, 8, 2), "?");
	assert_null(process_needs_maps(process, 30, 30));
	assert_false(process->is_over_share);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forks_share_their_parents_mappings),
		cmocka_unit_test(forks_from_before_watching_share_theirs_too),
		cmocka_unit_test(a_path_is_kept_once),
		cmocka_unit_test(greedy_targets_stay_within_the_budget_and_leave_room_for_others),
		cmocka_unit_test(a_bystander_is_followed_only_so_far_and_is_read_when_it_becomes_a_target),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
