/* Wake-ups: they end a wait's blocked time where the kernel does not tell that by itself, and give the waker. */
#pragma once

#include "hooks/scheduler.h"

static __always_inline bool report_waker(void *context, struct task_struct *woken, __u64 wait_start_ns, __u64 now_ns)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	struct scratch *scratch = scratch_begin(SCRATCH_WAKER, SOURCE_WAKER, waker, now_ns);
	if (!scratch)
		return false;

	scratch->record.woken_tid = task_tid(woken);
	scratch->record.wait_start_ns = wait_start_ns;
	if (!scratch->record.origin.pid)
		scratch->record.origin.has_user_stack = false;
	return capture(context, scratch, SCRATCH_WAKER, thread_find(waker), CAPTURE_NEEDS_RING);
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
	struct task_struct *task = (void *)context[0];
	struct thread *thread = thread_find(task);

	if (!thread || !thread->since_ns || thread->state <= STATE_RUNNABLE || !is_wait_wanted(task, thread))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns(), start_ns = thread->since_ns;
	if (now_ns <= start_ns)
		return 0;

	/* The blocked time is charged here, so that only wakers that will be shown are walked. */
	__u64 cut_ns = window_at(now_ns).start_ns, blocked_ns = now_ns - start_ns;
	if (start_ns >= cut_ns)
		blocked_ns = sample_wait(thread, blocked_ns, READ_ONCE(controls.step[SOURCE_WAIT]), cut_ns);

	thread->wake_ns = now_ns;
	thread->blocked_charge_ns = blocked_ns;
	thread->has_waker = settings.wakers && blocked_ns && is_state_wanted(thread->state) &&
			    report_waker(context, task, start_ns, now_ns);
	return 0;
}
