#include "options/plan.h"

#include <string.h>

#include "unit.h"

static struct plan plan_for(const struct features *features, char *flag)
{
	CLEANUP(options_free) struct options *options = NULL;
	struct problem problem;
	struct plan plan;

	assert_int_equal(options_parse(2, (char *[]){ "ebprofd", flag, NULL }, &problem, &options), 0);
	assert_int_equal(plan_make(options, features, &plan, &problem), 0);
	return plan;
}

TEST(a_kernel_that_can_freeze_gets_no_read_from_an_interrupt_unless_it_is_trusted)
{
	struct features features = { .has_resume_hook = { true }, .can_freeze = true };
	unsigned interrupts = 1 << SCRATCH_CPU | 1 << SCRATCH_EVENT | 1 << SCRATCH_WAKER | 1 << SCRATCH_KERNEL_LOCK;

	struct plan plan = plan_for(&features, "--unwind=dwarf");
	assert_int_equal(plan.programs.settings.copy_slots & interrupts, 0);
	assert_non_null(strstr(notes_get(&plan.notes, 0), "--trust-kernel"));
	plan_release(&plan);

	plan = plan_for(&features, "--trust-kernel");
	assert_int_equal(plan.programs.settings.copy_slots & interrupts, interrupts);
	assert_int_equal(notes_count(&plan.notes), 0);
}

TEST(the_cheapest_hooks_that_the_kernel_has_are_chosen)
{
	struct features features = { .has_resume_hook = { [RESUME_KPROBE] = true }, .has_sched_info = true };

	struct plan plan = plan_for(&features, "--offcpu");
	assert_int_equal(plan.programs.resume_hook, RESUME_KPROBE);
	assert_false(plan.programs.settings.has_waking_hook);

	plan = plan_for(&(struct features){ 0 }, "--offcpu");
	assert_int_equal(plan.programs.resume_hook, RESUME_NONE);
	assert_true(plan.programs.settings.has_waking_hook);
	plan_release(&plan);
}

TEST(a_kind_that_is_not_asked_for_has_no_source)
{
	struct plan plan = plan_for(&(struct features){ .has_contention_hooks = true }, "--faults");

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		assert_int_equal(plan.programs.sources[source], source == SOURCE_FAULT);
}

TEST(stack_maps_grow_with_each_two_cpus_and_the_ring_with_each_eight)
{
	static const struct {
		unsigned cpus, stack_slots, ring_mib;
	} sizes[] = {
		{ 1, 512, 4 }, { 2, 512, 4 }, { 4, 1024, 4 }, { 5, 1536, 4 }, { 12, 3072, 8 }, { 256, 65536, 128 }
	};

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		struct plan plan = plan_for(&(struct features){ .cpu_count = sizes[i].cpus }, "--cpu");
		assert_int_equal(plan.programs.stack_slots, sizes[i].stack_slots);
		assert_int_equal(plan.programs.settings.ring_bytes, sizes[i].ring_mib * MIB);
		plan_release(&plan);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_that_can_freeze_gets_no_read_from_an_interrupt_unless_it_is_trusted),
		cmocka_unit_test(the_cheapest_hooks_that_the_kernel_has_are_chosen),
		cmocka_unit_test(a_kind_that_is_not_asked_for_has_no_source),
		cmocka_unit_test(stack_maps_grow_with_each_two_cpus_and_the_ring_with_each_eight),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
