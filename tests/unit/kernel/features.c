#include "kernel/features.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "kernel/perf_event.h"
#include "unit.h"

TEST(kernels_that_can_freeze_are_told_by_their_real_version)
{
	static const struct {
		const char *release;
		const char *version;
		bool can_freeze;
	} kernels[] = {
		{ "5.15.0-105-generic", "#115-Ubuntu SMP", false },
		{ "5.18.19", "#1 SMP", false },
		{ "5.19.0-50-generic", "#50-Ubuntu SMP", true },
		{ "6.1.35", "#1 SMP", true },
		{ "6.1.36", "#1 SMP", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", false },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", true },
		{ "6.3.9-arch1-1", "#1 SMP", true },
		{ "6.3.10", "#1 SMP", false },
		{ "6.4-rc7", "#1 SMP", false },
		{ "6.12.9+bpo-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.9-1~bpo12+1", false },
	};

	for (size_t i = 0; i < LENGTH(kernels); i++)
		assert_int_equal(features_can_freeze(kernels[i].release, kernels[i].version), kernels[i].can_freeze);
}

/* As `perf stat -vv` prints them. */
TEST(event_names_give_perfs_codes)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} events[] = {
		{ "branch-misses", PERF_TYPE_HARDWARE, 5 },
		{ "context-switches", PERF_TYPE_SOFTWARE, 3 },
		{ "LLC-load-misses", PERF_TYPE_HW_CACHE, 0x10002 },
		{ "l1-dcache-stores", PERF_TYPE_HW_CACHE, 0x100 },
		{ "dTLB-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10203 },
		{ "r01c2", PERF_TYPE_RAW, 0x1c2 },
	};
	const char *unknown[] = { "", "r", "rxyz", "r-1", "LLC", "r11111111111111111" };
	struct perf_event_choice choice;

	for (size_t i = 0; i < LENGTH(events); i++) {
		assert_int_equal(perf_event_find(events[i].name, &choice, NULL), 0);
		assert_int_equal(choice.type, events[i].type);
		assert_int_equal(choice.config, events[i].config);
	}
	for (size_t i = 0; i < LENGTH(unknown); i++)
		assert_int_equal(perf_event_find(unknown[i], &choice, NULL), WRONG_CALL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_can_freeze_are_told_by_their_real_version),
		cmocka_unit_test(event_names_give_perfs_codes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
