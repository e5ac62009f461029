/* Adds up the scheduler's clocks of the targets' threads, after each cut and as each one exits. This is the check on
 * the samples, so it decides for itself which threads are targets, and shares no state with the hooks that sample. */
#pragma once

#include "abi/cpu_count.h"
#include "hooks/lifecycle.h"

struct cpu_count cpu_count;
/* When the last count began; 0 before the first. */
__u64 cpu_counted_ns;
/* The threads that the count found runnable, whose clocks were therefore moving. */
__u64 cpu_moving_threads;

struct counted_thread {
	/* The thread's clock, when it was last counted. */
	__u64 clock_ns;
	bool was_target;
	bool has_exited;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct counted_thread);
} counted_threads SEC(".maps");

static __always_inline bool belongs_to_target(struct task_struct *task)
{
	if (settings.selection == SELECT_CGROUPS)
		return is_wanted_sort(task) && is_below_target_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
	/* An orphan's ancestry is gone, so only our own record tells that its process is a descendant. */
	if ((settings.selection == SELECT_DESCENDANTS || settings.children) && thread_find(task->group_leader))
		return true;
	return is_selected(task);
}

static __always_inline void count_thread(struct task_struct *task, bool is_exiting)
{
	bool is_target = belongs_to_target(task);
	struct counted_thread *counted =
		bpf_task_storage_get(&counted_threads, task, 0, is_target ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
	if (!counted || counted->has_exited || !(is_target || counted->was_target))
		return;

	__u64 clock_ns = task->se.sum_exec_runtime, ran_ns = clock_ns - counted->clock_ns;
	bool has_moved = settings.selection == SELECT_CGROUPS && is_target != counted->was_target &&
			 task->start_time < cpu_counted_ns;
	__sync_fetch_and_add(has_moved ? &cpu_count.unsure_ns : &cpu_count.ran_ns, ran_ns);
	if (!is_exiting && !task->__state)
		cpu_moving_threads++;
	*counted = (struct counted_thread){ clock_ns, is_target, is_exiting };
}

static __always_inline bool is_time_counted(struct task_struct *task)
{
	if (!(task->flags & PF_EXITING))
		return task->pid;

	struct counted_thread *counted = bpf_task_storage_get(&counted_threads, task, 0, 0);
	return !counted || !counted->has_exited;
}

SEC("iter/task")
int count_cpu_time(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task)
		count_thread(task, false);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_cpu_exit(__u64 *context)
{
	count_thread((void *)context[0], true);
	return 0;
}
