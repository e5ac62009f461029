/* What one switch leaves for the next hook on its CPU. It is in no map, since each page that a hook touches is slow to
 * reach on a CPU that has just been idle. CPUs may share a slot, which only sends them the longer way. */
#pragma once

#include "core/state.h"

#define SWITCH_NOTE_SLOTS 512
#define CACHE_LINE_BYTES 64
#define ARRIVAL_HAS_WORK (-1)
/* The two clocks drift apart by at most half a microsecond in this time. */
#define MAX_OFFSET_AGE_NS 1000000

static struct switch_notes {
	/* The run queue's clock when it was last compared with the monotonic one, and what that was ahead by. */
	__u64 compared_ns;
	__u64 offset_ns;
	/* The task that got the CPU, for which the resume hook has nothing to do; or ARRIVAL_HAS_WORK. */
	int arrived_pid;
} __attribute__((aligned(CACHE_LINE_BYTES))) switch_notes[SWITCH_NOTE_SLOTS];

static __always_inline struct switch_notes *this_cpus_notes(void)
{
	return &switch_notes[bpf_get_smp_processor_id() % SWITCH_NOTE_SLOTS];
}

static __always_inline __u64 queue_clock_ns(struct task_struct *task)
{
	return settings.has_queue_clock ? task->se.cfs_rq->rq->clock : 0;
}

/* The scheduler has just read its own clock, so on a CPU that switches often ours need not be read too. The result can
 * be some microseconds off, which is too much where it is compared with the stamps of other hooks, or with a short
 * step. */
static __always_inline __u64 switch_time_ns(struct switch_notes *notes, __u64 queue_ns, bool was_idle)
{
	bool may_estimate = queue_ns && !settings.has_waking_hook && !settings.on_cpu_time &&
			    controls.step[SOURCE_WAIT] >= MAX_OFFSET_AGE_NS;

	if (may_estimate && queue_ns - notes->compared_ns < MAX_OFFSET_AGE_NS)
		return queue_ns + notes->offset_ns;

	__u64 now_ns = bpf_ktime_get_ns();
	/* A CPU that leaves idle read its queue's clock longer ago. */
	if (may_estimate && !was_idle) {
		notes->offset_ns = now_ns - queue_ns;
		notes->compared_ns = queue_ns;
	}
	return now_ns;
}
