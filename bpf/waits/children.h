/* The child that a wait4() or waitid() is for: the one asked for, else one that has ended, else the only one. */
#pragma once

#include "core/scratch.h"
#include "waits/types.h"

#define MAX_CHILDREN_SEARCHED 64

/* `pid` is in the waiting process's namespace, which is `level` deep; 0 stands for any child. */
__noinline int is_awaited_child(__u64 child, __u32 pid, __u32 level)
{
	if (!pid)
		return READ_AT(struct task_struct, child, exit_state) != 0;

	__u64 ids = (__u64)READ_AT(struct task_struct, child, thread_pid);
	__u64 id = FIELD_ADDRESS(struct pid, ids, numbers) + (__u64)level * bpf_core_type_size(struct upid);
	return (__u32)READ_AT(struct upid, id, nr) == pid;
}

__noinline __u64 find_awaited_child(__u64 parent, __u32 pid)
{
	__u64 list = FIELD_ADDRESS(struct task_struct___wait, parent, children), first = read_kernel_word(list);
	__u64 sibling = FIELD_OFFSET(struct task_struct___wait, sibling), link = first;
	__u32 level = READ_AT(struct task_struct, parent, thread_pid, level);

	if (first == list)
		return 0;
	if (!pid && read_kernel_word(first) == list)
		return first - sibling;
	for (int i = 0; i < MAX_CHILDREN_SEARCHED && link != list; i++, link = read_kernel_word(link))
		if (is_awaited_child(link - sibling, pid, level))
			return link - sibling;
	return 0;
}

/* Each thread has its own list of children. Those of a thread other than this one or the main one are not found. */
static __always_inline void describe_child(struct scratch *scratch, __s32 pid)
{
	__u64 task = scratch->search.task;
	__u32 wanted = pid > 0 ? pid : 0;
	__u64 child = find_awaited_child(task, wanted)
			      ?: find_awaited_child((__u64)READ_AT(struct task_struct, task, group_leader), wanted);
	if (!child)
		return;

	long bytes = bpf_probe_read_kernel_str(scratch->details.text, NAME_BYTES,
					       (void *)FIELD_ADDRESS(struct task_struct, child, comm));
	if (bytes > 0) {
		scratch->details.head.object = WAIT_OBJECT_NAME;
		scratch->details.head.object_bytes = bytes;
	}
}
