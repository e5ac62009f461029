/* Whether a CPU limit, and not a busy machine, kept a runnable thread waiting.
 *
 * Noting that at each switch would cost something at each switch, and kernels differ in where they keep it. But all
 * of them let a throttled cgroup run again when its next period begins, and then add to its throttled time. So a wait
 * was throttled if a period began during it, and that time has grown since the thread's last charged wait. */
#pragma once

#include "core/scratch.h"
#include "waits/types.h"

#define NO_QUOTA (~0ull)
#define MAX_GROUP_LEVELS 16

enum {
	LIMIT_PERIOD_BEGAN = 1 << 0,
	LIMIT_IS_THROTTLING = 1 << 1,
};

/* Adds what one cgroup's limit shows to the search. Returns the group above it. */
__noinline __u64 look_at_limit(__u32 slot, __u64 group)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch || !bpf_core_field_exists(((struct cfs_bandwidth *)0)->quota))
		return 0;

	/* The root has no limit, and most threads are in it or just below. */
	__u64 parent = (__u64)READ_AT(struct task_group, group, parent);
	__u64 limit = FIELD_ADDRESS(struct task_group, group, cfs_bandwidth);
	if (!parent || READ_AT(struct cfs_bandwidth, limit, quota) == NO_QUOTA)
		return parent;

	struct wait_search *search = &scratch->search;
	__u64 wake_ns = scratch->record.wake_ns, queues = FIELD_ADDRESS(struct cfs_bandwidth, limit, throttled_cfs_rq);
	__u64 period_start_ns = READ_AT(struct cfs_bandwidth, limit, period_timer._softexpires) -
				READ_AT(struct cfs_bandwidth, limit, period);
	search->throttled_ns += READ_AT(struct cfs_bandwidth, limit, throttled_time);
	if (wake_ns && period_start_ns > wake_ns)
		search->limit_signs |= LIMIT_PERIOD_BEGAN;
	if (read_kernel_word(queues) != queues)
		search->limit_signs |= LIMIT_IS_THROTTLING;
	return parent;
}

/* Leaves the groups' throttled time in the search. `known_ns` is what it was at the thread's last charged wait. */
__noinline int was_throttled(__u32 slot, __u64 known_ns)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return false;

	struct wait_search *search = &scratch->search;
	search->throttled_ns = search->limit_signs = 0;
	if (!bpf_core_field_exists(((struct task_struct___wait *)0)->sched_task_group))
		return false;

	__u64 group = (__u64)READ_AT(struct task_struct___wait, search->task, sched_task_group);
	for (int level = 0; level < MAX_GROUP_LEVELS && group; level++)
		group = look_at_limit(slot, group);

	/* The time of a throttling that is still going on has not been added yet. */
	if (scratch->record.origin.source == SOURCE_LISTED && (search->limit_signs & LIMIT_IS_THROTTLING))
		return true;
	/* A group also runs again when another CPU gives back time that it did not use, and is then near its limit. */
	return search->limit_signs && search->throttled_ns != known_ns;
}
