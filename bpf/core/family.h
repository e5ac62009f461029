/* For --children: whether a task descends from one of the listed processes. */
#pragma once

#include "core/task.h"

#define MAX_GENERATIONS 64

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___family {
	struct task_struct *real_parent;
};

#pragma clang attribute pop

static __always_inline __u64 parent_of(__u64 task)
{
	return (__u64)BPF_CORE_READ((struct task_struct___family *)task, real_parent);
}

__noinline __u32 process_id_at(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;

	return settings.pid_namespace ? translate_pid((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
				      : BPF_CORE_READ(task, tgid);
}

/* `ancestor` is the first to look at. The line ends at the daemon, which a shell that it profiles may have started. */
__noinline int has_listed_ancestor(__u64 ancestor)
{
	for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
		__u32 pid = process_id_at(ancestor);
		if (!pid || pid == settings.own_pid)
			return false;
		if (is_listed_target(pid))
			return true;
		ancestor = parent_of(ancestor);
	}
	return false;
}

static __always_inline bool is_descendant(struct task_struct *task)
{
	return task_pid(task) != settings.own_pid && has_listed_ancestor(parent_of((__u64)task));
}

static __always_inline bool is_child_of_listed(struct task_struct *task)
{
	return task_pid(task) != settings.own_pid && is_listed_target(process_id_at(parent_of((__u64)task)));
}
