#include <string.h>

#include "allocation.h"
#include "process/process.h"
#include "unit.h"

#define PAGES 64
#define STEPS 200
/* Above any PID that the kernel gives, so that /proc has nothing to add. */
#define PARENT 5000001
#define CHILD 5000002

/* Each page's mapping and offset at each time, kept the slow way. */
TEST(a_history_agrees_with_a_map_of_every_page)
{
	static uint64_t model[STEPS + 1][PAGES];
	struct history history = { 0 };
	uint64_t seed = 3;

	for (uint64_t step = 1; step <= STEPS; step++) {
		uint64_t start = next_random(&seed) % PAGES,
			 end = start + 1 + next_random(&seed) % MIN(PAGES - start, 12);
		struct mapping mapping = {
			.start = start, .end = end, .offset = step * 1000, .from_ns = step, .path = "/a"
		};
		assert_int_equal(history_add(&history, &mapping), 0);
		memcpy(model[step], model[step - 1], sizeof(model[step]));
		for (uint64_t page = start; page < end; page++)
			model[step][page] = step * 1000 + page - start;
	}
	for (uint64_t step = 0; step <= STEPS; step++) {
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = history_find(&history, page, step);
			assert_int_equal(found ? found->offset + page - found->start : 0, model[step][page]);
		}
	}
	history_release(&history);
}

static void apply(struct processes *processes, enum change_type type, uint32_t pid, uint64_t time_ns, const char *path)
{
	struct change change = { type, pid, pid, PARENT, time_ns, 0x1000, 0x1000, 0, { .inode = 1 }, path };
	processes_apply(processes, &change);
}

static const char *path_at(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = processes_find(processes, pid, time_ns);
	const struct mapping *mapping = process ? process_find_mapping(process, 0x1800, time_ns) : NULL;
	return mapping ? mapping->path : "";
}

TEST(a_child_has_its_parents_code_as_it_was_at_the_fork_until_it_execs)
{
	CLEANUP(processes_free) struct processes *processes = NULL;

	assert_int_equal(processes_new(NULL, &(struct processes_hooks){ 0 }, &processes), 0);
	apply(processes, CHANGE_EXEC, PARENT, 10, NULL);
	apply(processes, CHANGE_MAP, PARENT, 11, "/first (deleted)");
	apply(processes, CHANGE_FORK, CHILD, 20, NULL);
	apply(processes, CHANGE_MAP, PARENT, 21, "/second");
	apply(processes, CHANGE_EXEC, CHILD, 30, NULL);
	apply(processes, CHANGE_MAP, CHILD, 32, "/third");
	apply(processes, CHANGE_FORK, CHILD, 40, NULL);

	assert_string_equal(path_at(processes, CHILD, 25), "/first");
	assert_string_equal(path_at(processes, CHILD, 31), "");
	assert_string_equal(path_at(processes, CHILD, 35), "/third");
	assert_string_equal(path_at(processes, CHILD, 45), "/second");

	processes_prune(processes, 41, 41);
	assert_null(processes_find(processes, CHILD, 35));
	assert_string_equal(path_at(processes, CHILD, 45), "/second");
}

static int exec_and_remap(UNUSED void *context)
{
	CLEANUP(processes_free) struct processes *processes = NULL;

	if (processes_new(NULL, &(struct processes_hooks){ 0 }, &processes))
		return -ENOMEM;
	apply(processes, CHANGE_EXEC, PARENT, 10, NULL);
	apply(processes, CHANGE_MAP, PARENT, 11, "/old");
	apply(processes, CHANGE_MAP, PARENT, 20, "/new");
	assert_string_not_equal(path_at(processes, PARENT, 25), "/old");
	apply(processes, CHANGE_EXEC, PARENT, 30, NULL);
	assert_string_equal(path_at(processes, PARENT, 35), "");
	return 0;
}

TEST(without_memory_new_code_never_gets_the_old_names)
{
	assert_true(fail_each_allocation(exec_and_remap, NULL) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_history_agrees_with_a_map_of_every_page),
		cmocka_unit_test(a_child_has_its_parents_code_as_it_was_at_the_fork_until_it_execs),
		cmocka_unit_test(without_memory_new_code_never_gets_the_old_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
