#include "allocation.h"
#include "story.h"

#define PAGES 64
#define STEPS 600
#define FAMILY 4

/* Each page's offset in each process at each time, kept the slow way, while the processes fork from one another. */
TEST(histories_agree_with_a_map_of_every_page)
{
	static uint64_t model[STEPS + 1][FAMILY][PAGES];
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);
	uint64_t seed = 3;

	for (uint32_t member = 0; member < FAMILY; member++)
		tell(processes, CHANGE_EXEC, member + 1, 0);
	for (uint64_t step = 1; step <= STEPS; step++) {
		uint32_t member = next_random(&seed) % FAMILY, other = next_random(&seed) % (8 * FAMILY);
		uint64_t start = next_random(&seed) % PAGES, size = 1 + next_random(&seed) % MIN(PAGES - start, 6);
		struct change change = { CHANGE_MAP, member + 1, member + 1,  other + 1,      step,
					 start,      size,       step * 1000, { .inode = 1 }, "/a" };

		memcpy(model[step], model[step - 1], sizeof(model[step]));
		if (other < FAMILY && other != member) {
			change.type = CHANGE_FORK;
			memcpy(model[step][member], model[step][other], sizeof(model[step][member]));
		}
		for (uint64_t page = start; change.type == CHANGE_MAP && page < start + size; page++)
			model[step][member][page] = step * 1000 + page - start;
		processes_apply(processes, &change);
	}
	for (uint64_t step = 0; step <= STEPS; step++) {
		processes_prune(processes, step, step);
		for (uint64_t i = 0; i < (uint64_t)FAMILY * PAGES; i++) {
			uint64_t member = i / PAGES, page = i % PAGES;
			const struct mapping *found =
				process_find_mapping(processes_find(processes, member + 1, step), page, step);
			assert_int_equal(found ? found->offset + page - found->start : 0, model[step][member][page]);
		}
	}
}

TEST(a_child_has_its_parents_code_as_it_was_at_the_fork_until_it_execs)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_EXEC, PARENT, 10);
	tell_map(processes, PARENT, 11, 1, "/first (deleted)");
	tell(processes, CHANGE_FORK, CHILD, 20);
	tell_map(processes, PARENT, 21, 1, "/second");
	tell(processes, CHANGE_EXEC, CHILD, 30);
	tell_map(processes, CHILD, 32, 1, "/third");
	tell(processes, CHANGE_FORK, CHILD, 40);

	assert_string_equal(path_at(processes, CHILD, 25, 1), "/first");
	assert_string_equal(path_at(processes, CHILD, 31, 1), "?");
	assert_string_equal(path_at(processes, CHILD, 35, 1), "/third");
	assert_string_equal(path_at(processes, CHILD, 45, 1), "/second");
	assert_string_equal(process_program(processes_find(processes, CHILD, 35))->path, "/third");

	processes_prune(processes, 41, 41);
	assert_null(processes_find(processes, CHILD, 35));
	assert_string_equal(path_at(processes, CHILD, 45, 1), "/second");
}

static void replace_everything(UNUSED struct mapping *mapping, void *processes)
{
	tell_range(processes, PARENT, 20, 0, 1000 * PAGE, "/new");
	processes_prune(processes, 15, 15);
	assert_string_equal(mapping->path, "/old");
}

TEST(a_visitor_may_change_the_mappings)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_EXEC, PARENT, 10);
	for (uint64_t page = 0; page < 100; page++)
		tell_map(processes, PARENT, 11, page, "/old");
	process_visit_mappings(processes_find(processes, PARENT, 15), replace_everything, processes);
	assert_string_equal(path_at(processes, PARENT, 20, 50), "/new");
}

TEST(a_mapping_that_was_found_outlasts_any_number_of_changes_until_a_later_prune)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);

	tell(processes, CHANGE_EXEC, PARENT, 10);
	tell_map(processes, PARENT, 11, 1, "/old");
	const struct mapping *found = process_find_mapping(sample(processes, PARENT, 12), PAGE, 12);
	size_t bytes = processes_bytes(processes);
	for (uint64_t time_ns = 20; time_ns < 20000; time_ns++)
		tell_map(processes, PARENT, time_ns, 1, "/new");
	processes_prune(processes, 12, 12);
	assert_string_equal(found->path, "/old");

	processes_prune(processes, 20000, 20000);
	assert_int_equal(processes_bytes(processes), bytes);
}

TEST(a_copy_of_the_programs_code_in_huge_pages_keeps_its_names_and_one_of_a_library_does_not)
{
	CLEANUP(processes_free) struct processes *processes = new_processes(ROOMY_BYTES);
	const uint64_t huge = HUGE_PAGE_BYTES;

	tell(processes, CHANGE_EXEC, PARENT, 10);
	tell_range(processes, PARENT, 11, huge - PAGE, 3 * huge, "/program");
	tell_range(processes, PARENT, 12, 10 * huge - PAGE, 3 * huge, "/library");
	tell_range(processes, PARENT, 13, huge, 2 * huge, "");
	tell_range(processes, PARENT, 14, 10 * huge, 2 * huge, "");
	assert_string_equal(path_at(processes, PARENT, 20, 2 * huge / PAGE), "/program");
	assert_string_equal(path_at(processes, PARENT, 20, 11 * huge / PAGE), "");
}

static int exec_and_remap(UNUSED void *context)
{
	CLEANUP(processes_free) struct processes *processes = NULL;

	if (processes_new(ROOMY_BYTES, &(struct processes_hooks){ 0 }, &processes))
		return -ENOMEM;
	tell(processes, CHANGE_EXEC, PARENT, 10);
	tell_range(processes, PARENT, 11, 0, 3 * PAGE, "/old");
	tell(processes, CHANGE_FORK, CHILD, 15);
	tell_map(processes, PARENT, 20, 1, "/new");
	assert_string_not_equal(path_at(processes, PARENT, 25, 1), "/old");
	assert_string_not_equal(path_at(processes, CHILD, 25, 1), "/new");
	tell(processes, CHANGE_EXEC, PARENT, 30);
	assert_string_equal(path_at(processes, PARENT, 35, 1), "?");
	return 0;
}

TEST(without_memory_new_code_never_gets_the_old_names)
{
	assert_true(fail_each_allocation(exec_and_remap, NULL) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(histories_agree_with_a_map_of_every_page),
		cmocka_unit_test(a_child_has_its_parents_code_as_it_was_at_the_fork_until_it_execs),
		cmocka_unit_test(a_visitor_may_change_the_mappings),
		cmocka_unit_test(a_mapping_that_was_found_outlasts_any_number_of_changes_until_a_later_prune),
		cmocka_unit_test(
			a_copy_of_the_programs_code_in_huge_pages_keeps_its_names_and_one_of_a_library_does_not),
		cmocka_unit_test(without_memory_new_code_never_gets_the_old_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
