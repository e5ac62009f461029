/* Which tasks are followed: those found when recording begins, and those born later. */
#pragma once

#include "core/events.h"
#include "core/family.h"
#include "hooks/cpu_clocks.h"

static __always_inline bool is_selected(struct task_struct *task)
{
	if (!is_wanted_sort(task))
		return false;
	if (settings.selection == SELECT_PROCESSES)
		return is_listed_target(task_pid(task)) || (settings.children && is_descendant(task));
	if (settings.selection == SELECT_THREADS)
		return is_listed_target(task_tid(task));
	return settings.selection != SELECT_DESCENDANTS;
}

static __always_inline bool is_selected_at_birth(struct task_struct *parent, struct task_struct *child)
{
	if (settings.selection == SELECT_DESCENDANTS)
		return thread_find(parent);
	/* Until recording begins, the parent may be one that find_threads has yet to reach. */
	if (settings.children)
		return thread_find(parent) || (!controls.start_ns && is_selected(child));
	/* A newcomer that reuses a target's number is someone else. */
	if (settings.selection == SELECT_THREADS)
		return false;
	if (settings.selection == SELECT_PROCESSES && child->tgid != parent->tgid) {
		if (controls.start_ns && thread_find(parent))
			controls.has_children_left_out = true;
		return false;
	}
	return is_selected(child);
}

/* sched_process_fork would miss the threads that the kernel starts inside a process, such as io_uring's workers. */
SEC("tp_btf/task_newtask")
int on_fork(__u64 *context)
{
	struct task_struct *parent = bpf_get_current_task_btf(), *child = (void *)context[0];

	if (!is_selected_at_birth(parent, child))
		return 0;

	struct thread *thread = thread_create(child);
	if (!thread || !controls.found_since_ns || !thread_is_target(thread, child))
		return 0;

	thread_stamp_off(thread, child, STATE_RUNNABLE, bpf_ktime_get_ns());
	report_birth(parent, child, thread->since_ns);
	cpu_clock_start(thread, child);
	struct thread *sibling = child->tgid == parent->tgid ? thread_find(parent) : NULL;
	if (sibling)
		thread->announced_exec = sibling->announced_exec;
	return 0;
}

/* A command is a target from its exec: until then it runs the daemon's code. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *context)
{
	struct task_struct *task = (void *)context[0];

	if (!controls.command_pid || task_pid(task) != controls.command_pid)
		return 0;

	controls.command_pid = 0;
	struct thread *thread = thread_create(task);
	if (thread && controls.found_since_ns) {
		thread->since_ns = bpf_ktime_get_ns();
		report_birth(NULL, task, thread->since_ns);
		cpu_clock_start(thread, task);
	}
	return 0;
}

/* Stamps a thread that the scheduler hooks have not seen yet, which may be asleep for good. */
static __always_inline void thread_stamp_unseen(struct thread *thread, struct task_struct *task, __u64 since_ns)
{
	if (!(task->flags & PF_EXITING))
		cpu_clock_start(thread, task);
	if (READ_ONCE(thread->since_ns))
		return;

	bool is_running = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	thread_stamp_off(thread, task, is_running ? STATE_ON_CPU : state_from_kernel(task->__state), since_ns);
	if (settings.only_cpu >= 0 && task->wake_cpu != settings.only_cpu)
		thread->is_left_out = true;
}

SEC("iter/task")
int find_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	if (!task || task->exit_state)
		return 0;

	struct thread *thread = is_selected(task) ? thread_create(task) : thread_find(task);
	if (!thread && settings.selection == SELECT_PROCESSES && !settings.children && is_child_of_listed(task))
		controls.has_children_left_out = true;
	if (!thread || !thread_is_target(thread, task))
		return 0;

	thread_stamp_unseen(thread, task, controls.found_since_ns);
	struct found_thread found = { task_pid(task), task_tid(task), task->cgroups->dfl_cgrp->kn->id, "" };
	bpf_core_read_str(found.process_name, NAME_BYTES, &task->group_leader->comm);
	if (!(task->flags & PF_EXITING))
		controls.living_pid = found.pid;
	if (task_has_user_stack(task))
		bpf_seq_write(context->meta->seq, &found, sizeof(found));
	return 0;
}

/* A container can be gone before the daemon would find its cgroup by looking. */
SEC("tp_btf/cgroup_mkdir")
int on_cgroup(__u64 *context)
{
	struct cgroup *cgroup = (void *)context[0];

	if (cgroup->root->hierarchy_id != 0)
		return 0;

	struct processor *processor = this_processor();
	if (!processor)
		return 0;

	__sync_fetch_and_add(&processor->senders, 1);
	struct cgroup_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (record) {
		record->type = RECORD_CGROUP;
		record->id = cgroup->kn->id;
		bpf_probe_read_kernel_str(record->path, sizeof(record->path), (void *)context[1]);
		bpf_ringbuf_submit(record, ring_flags(settings.selection == SELECT_CGROUPS));
	}
	__sync_fetch_and_add(&processor->senders, -1);
	return 0;
}

/* Its threads may be asleep, and only an iterator can reach them all. */
SEC("tp_btf/cgroup_attach_task")
int on_join(__u64 *context)
{
	struct cgroup *cgroup = (void *)context[0];
	struct processor *processor = this_processor();
	struct joined_record record = { .type = RECORD_JOINED, .time_ns = bpf_ktime_get_ns() };

	if (!processor || !controls.start_ns || cgroup->root->hierarchy_id != 0 ||
	    !is_below_target_cgroup((__u64)BPF_CORE_READ(cgroup, self.cgroup)))
		return 0;

	__sync_fetch_and_add(&processor->senders, 1);
	bpf_ringbuf_output(&ring, &record, sizeof(record), ring_flags(true));
	__sync_fetch_and_add(&processor->senders, -1);
	return 0;
}
