/* Each thread's running time, for a run that records only waits. It is read from the thread's own CPU clock when a
 * window ends and when the thread does, so it adds nothing to a switch. */
#pragma once

#include "core/task.h"

#define PF_EXITING 0x4

static __always_inline void cpu_clock_start(struct thread *thread, struct task_struct *task)
{
	if (settings.cpu_clocks && controls.found_since_ns && !thread->cpu_clock_start)
		thread->cpu_clock_start = task->se.sum_exec_runtime + 1;
}

static __always_inline __u64 cpu_clock_ns(const struct thread *thread, struct task_struct *task)
{
	return thread->cpu_clock_start ? task->se.sum_exec_runtime + 1 - thread->cpu_clock_start : 0;
}

/* The clock is read some milliseconds after the cut. The thread's last run is known, and what it had of those is taken
 * off. Any other run since the cut counts for the window before. */
static __always_inline __u64 cpu_clock_at_cut_ns(const struct thread *thread, struct task_struct *task, __u64 cut_ns,
						 __u64 now_ns)
{
	bool is_running = thread->state == STATE_ON_CPU;
	__u64 end_ns = is_running ? now_ns : thread->since_ns, clock_ns = cpu_clock_ns(thread, task);
	__u64 start_ns = is_running ? thread->since_ns : end_ns - thread->last_run_ns;
	__u64 late_ns = end_ns > cut_ns ? end_ns - (start_ns > cut_ns ? start_ns : cut_ns) : 0;

	return clock_ns > late_ns ? clock_ns - late_ns : 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *context)
{
	struct task_struct *task = (void *)context[0];
	struct thread *thread = target_find(task);
	struct processor *processor = this_processor();
	if (!thread || !processor)
		return 0;

	__sync_fetch_and_add(&processor->senders, 1);
	struct stack_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (record) {
		__u64 now_ns = bpf_ktime_get_ns();
		struct window window = window_at(now_ns);

		__builtin_memset(record, 0, sizeof(*record));
		record->type = RECORD_STACK;
		record->time_ns = now_ns;
		record->window_slot = window.slot;
		record->window_start_ns = window.start_ns;
		record->origin.source = SOURCE_EXITED;
		task_describe(task, &record->origin);
		record->thread_serial = thread->serial;
		record->ran_ns = cpu_clock_ns(thread, task);
		/* It ends between a cut and the listing that would have told its time until then. */
		if (thread->cpu_clock_cut_ns < window.start_ns && task->start_time < window.start_ns)
			record->ran_at_cut_ns = cpu_clock_at_cut_ns(thread, task, window.start_ns, now_ns);
		bpf_ringbuf_submit(record, ring_flags(false));
	}
	__sync_fetch_and_add(&processor->senders, -1);
	/* Or a listing while it is a zombie would report the same time again, after the daemon has forgotten it. */
	thread->cpu_clock_start = 0;
	return 0;
}
