/* Lists, just after a cut, the threads that are still in a wait that began before it. */
#pragma once

#include "hooks/lifecycle.h"
#include "hooks/scheduler.h"

/* When the thread became runnable; 0 if it is still blocked. */
static __always_inline __u64 listed_wake_ns(struct task_struct *task, const struct thread *thread, __u64 start_ns,
					    __u64 now_ns)
{
	if (thread->state == STATE_RUNNABLE)
		return start_ns;
	if (settings.has_waking_hook && thread->wake_ns > start_ns)
		return thread->wake_ns;
	return task->__state ? 0 : wake_by_run_delay(task, thread, start_ns, now_ns);
}

static __always_inline void describe_sleeper(struct scratch *scratch, struct task_struct *task, struct thread *thread,
					     __u64 start_ns)
{
	struct stack_record *record = &scratch->record;

	record->flags = STACK_SPANS_CUT;
	record->origin.state = thread->state;
	record->wait_start_ns = start_ns;
	record->wake_ns = listed_wake_ns(task, thread, start_ns, record->time_ns);
	futex_describe(record);
	if (thread->lock_address) {
		record->origin.lock_type = thread->lock_type;
		record->origin.lock_address = thread->lock_address;
	}
	if (record->origin.has_user_stack)
		record->live_stack_bytes = live_stack_bytes(task, record->registers[REGISTER_SP]);
	record->thread_pointer = thread_pointer(task);
	gather_evidence(scratch, SCRATCH_LIST, task, thread, false);

	if (thread->listed_wait_ns == start_ns) {
		record->flags |= STACK_UNCHANGED;
	} else if (settings.kernel_stacks) {
		long bytes = bpf_get_task_stack(task, scratch->data, CHAIN_BYTES, 0);
		scratch->used = bytes > 0 ? bytes : 0;
		record->kernel_frames = scratch->used / sizeof(__u64);
	}
	details_append(SCRATCH_LIST);
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	if (!task)
		return 0;

	struct thread *thread = switched_target(task);
	if (!thread) {
		/* It has left the target cgroups, and its time outside them must not count if it comes back. */
		thread = settings.cpu_clocks && settings.selection == SELECT_CGROUPS ? thread_find(task) : NULL;
		if (thread)
			thread->cpu_clock_start = 0;
		return 0;
	}

	__u64 now_ns = bpf_ktime_get_ns(), cut_ns = window_at(now_ns).start_ns;
	if (!task->exit_state)
		thread_stamp_unseen(thread, task, cut_ns);

	__u64 since_ns = READ_ONCE(thread->since_ns);
	bool is_running = READ_ONCE(thread->state) == STATE_ON_CPU, has_not_switched = since_ns && since_ns < cut_ns;
	bool is_waiting = has_not_switched && !is_running && (is_wait_wanted(task, thread) || thread->lock_address);
	report_run_so_far(task, thread, has_not_switched ? run_until(thread, cut_ns) : 0, cut_ns);
	if (!is_waiting && !settings.on_cpu_time && !settings.cpu_clocks)
		return 0;

	struct scratch *scratch = scratch_begin(SCRATCH_LIST, SOURCE_LISTED, task, now_ns);
	if (!scratch)
		return 0;

	scratch->record.ran_at_cut_ns =
		has_not_switched ? thread->ran_ns + run_until(thread, cut_ns) : thread->ran_at_cut_ns;
	if (settings.cpu_clocks) {
		scratch->record.ran_at_cut_ns = cpu_clock_at_cut_ns(thread, task, cut_ns, now_ns);
		thread->cpu_clock_cut_ns = cut_ns;
	}
	scratch->record.thread_serial = thread->serial;
	if (is_waiting)
		describe_sleeper(scratch, task, thread, since_ns);

	/* When the buffer is full the kernel calls again for the same task. */
	if (!bpf_seq_write(context->meta->seq, &scratch->record, scratch_record_bytes(scratch)) && is_waiting) {
		thread->listed_cut_ns = cut_ns;
		thread->listed_wait_ns = since_ns;
	}
	scratch_release(scratch);
	return 0;
}

/* Lists the threads that have not run since they were last listed. */
SEC("iter/task")
int list_unmoved(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread *thread = task ? thread_find(task) : NULL;

	if (!thread || thread->since_ns != thread->listed_wait_ns || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return 0;

	struct unmoved_thread unmoved = { task_tid(task), thread->since_ns };
	bpf_seq_write(context->meta->seq, &unmoved, sizeof(unmoved));
	return 0;
}
