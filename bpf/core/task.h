/* Who a task is, and whether it is a target. */
#pragma once

#include "core/state.h"

#define MAX_NAMESPACE_LEVELS 8
#define MAX_CGROUP_LEVELS 24
#define BITS_PER_BYTE 8

/* The helper for this matches only a task's innermost namespace. 0 if the daemon cannot see the task. */
__noinline __u32 translate_pid(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	__u32 deepest = BPF_CORE_READ(pid, level);
	__u64 numbers = pid_address + __builtin_preserve_field_info(pid->numbers, BPF_FIELD_BYTE_OFFSET);

	for (__u32 level = 1; level < MAX_NAMESPACE_LEVELS && level <= deepest; level++) {
		struct upid *upid = (struct upid *)(numbers + (__u64)level * bpf_core_type_size(struct upid));
		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline __u32 task_tid(struct task_struct *task)
{
	return settings.pid_namespace ? translate_pid((__u64)BPF_CORE_READ(task, thread_pid)) : task->pid;
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	return settings.pid_namespace ? translate_pid((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
				      : task->tgid;
}

static __always_inline bool is_listed_target(__u64 id)
{
	return bpf_map_lookup_elem(&targets, &id);
}

__noinline int is_below_target_cgroup(__u64 cgroup_address)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;

	for (int level = 0; level < MAX_CGROUP_LEVELS && cgroup; level++) {
		if (is_listed_target(BPF_CORE_READ(cgroup, kn, id)))
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline bool is_wanted_sort(struct task_struct *task)
{
	if (!(task->flags & PF_KTHREAD ? settings.kernel_threads : settings.user_threads))
		return false;
	return !settings.pid_namespace || task_tid(task);
}

/* Never allocates: doing that under the run-queue lock can deadlock kernels before 6.4. */
static __always_inline struct thread *thread_find(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, 0, 0);
}

static __always_inline struct thread *thread_create(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread) {
		struct tally *tally = tally_of(window_at(bpf_ktime_get_ns()).slot);
		if (tally)
			__sync_fetch_and_add(&tally->untracked_threads, 1);
	} else if ((settings.on_cpu_time || settings.cpu_clocks || settings.thread_events) && !thread->serial) {
		thread->serial = (__u64)bpf_get_prandom_u32() << 32 | task->pid;
		thread->pid = task_pid(task);
		thread->tid = task_tid(task);
	}
	return thread;
}

static __always_inline bool thread_is_target(struct thread *thread, struct task_struct *task)
{
	if (settings.selection != SELECT_CGROUPS)
		return true;

	struct css_set *cgroups = task->cgroups;
	__u32 version = READ_ONCE(controls.targets_version);
	if (thread->checked_cgroups != cgroups || thread->targets_version != version) {
		thread->is_in_target_cgroup = is_below_target_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp));
		thread->checked_cgroups = cgroups;
		thread->targets_version = version;
	}
	return thread->is_in_target_cgroup;
}

/* The task's state if it is a target and recording has begun. */
static __always_inline struct thread *target_find(struct task_struct *task)
{
	struct thread *thread = thread_find(task);
	return thread && controls.start_ns && thread_is_target(thread, task) ? thread : NULL;
}

/* During exec the saved registers belong to the old program and the memory to the new. */
static __always_inline bool task_has_user_stack(struct task_struct *task)
{
	if ((task->flags & PF_KTHREAD) || !task->mm)
		return false;
	if (bpf_core_field_exists(task->in_execve))
		return !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
	return task->mm->end_code;
}

/* All ones in the bytes that come before the word's first NUL. */
static __always_inline __u64 mask_before_nul(__u64 word)
{
	const __u64 low_bits = 0x0101010101010101, high_bits = 0x8080808080808080;
	__u64 nuls = (word - low_bits) & ~word & high_bits;

	return ((nuls & -nuls) >> (BITS_PER_BYTE - 1)) - 1;
}

/* The kernel's helper for strings is seldom in the CPU's cache, and took a tenth of a wait's cost. Older kernels leave
 * the end of an earlier name after the NUL. */
static __always_inline void task_copy_name(struct task_struct *task, char ret[NAME_BYTES])
{
	__u64 words[NAME_BYTES / sizeof(__u64)], *name = (__u64 *)ret;

	bpf_core_read(words, sizeof(words), &task->comm);
	__u64 mask = mask_before_nul(words[0]);
	name[0] = words[0] & mask;
	name[1] = ~mask ? 0 : words[1] & mask_before_nul(words[1]) & ~0ULL >> BITS_PER_BYTE;
}

static __always_inline void task_describe(struct task_struct *task, struct origin *origin)
{
	struct task_struct *leader = task->group_leader;

	origin->pid = task_pid(task);
	origin->tid = task_tid(task);
	origin->process_start_ns = leader->start_time;
	origin->exec_count = task->self_exec_id;
	origin->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	task_copy_name(task, origin->thread_name);
	task_copy_name(leader, origin->process_name);
}

static __always_inline enum thread_state state_from_kernel(__u32 state)
{
	if (state & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED))
		return STATE_SLEEPING;
	if (state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT))
		return STATE_UNINTERRUPTIBLE;
	return state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ? STATE_STOPPED : STATE_RUNNABLE;
}

/* A sleeping kernel thread is waiting for work, which is no delay to anyone. */
static __always_inline bool is_idle_worker(struct task_struct *task, enum thread_state state)
{
	return !settings.include_idle && state == STATE_SLEEPING && (task->flags & PF_KTHREAD);
}

static __always_inline __u64 task_run_delay_ns(struct task_struct *task)
{
	return settings.has_queue_clock ? task->sched_info.run_delay : 0;
}

static __always_inline void thread_stamp_off(struct thread *thread, struct task_struct *task, enum thread_state state,
					     __u64 now_ns)
{
	thread->run_delay_ns = task_run_delay_ns(task);
	thread->queue_clock_ns = 0;
	thread->is_left_out = is_idle_worker(task, state);
	thread->state = state;
	thread->since_ns = now_ns;
}
