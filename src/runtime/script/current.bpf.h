/* Appends the current thread's frames to a record. Include it after the language's walk.h. */
#pragma once

#include "runtime/script/walk.h"

#define SCRIPT_BOOKMARKS 2048
/* A thread has no state at the start of its life. One that still has none after so many walks is searched seldom. */
#define SCRIPT_EAGER_SEARCHES 16
#define SCRIPT_WALKS_PER_SEARCH 128
/* A walk is slow if it passes both. The size keeps a mere pause of the CPU from counting. */
#define SCRIPT_SLOW_WALK_NS 1000000
#define SCRIPT_SLOW_WALK_BYTES 4096

/* By thread ID. All of it is only a hint. */
struct script_bookmark {
	__u32 tid;
	__u32 failures;
	__u32 search_step;
	/* Where the last search in the process of this ID ended. */
	__u32 search_step_of_process;
	/* After a slow walk: whose it was, and the time on that thread's CPU clock at which the next may begin. */
	__u64 resting_tid;
	__u64 rests_until_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SCRIPT_BOOKMARKS);
	__type(key, __u32);
	__type(value, struct script_bookmark);
} script_marks SEC(".maps");

static __always_inline struct script_bookmark *script_bookmark_of(__u32 id)
{
	__u32 index = id % SCRIPT_BOOKMARKS;
	return bpf_map_lookup_elem(&script_marks, &index);
}

static __always_inline bool script_find_own_state(struct script_walk *walk, struct task_struct *task)
{
	struct script_bookmark *own = script_bookmark_of(task->pid);
	if (!own)
		return false;
	struct script_bookmark *shared = script_bookmark_of(task->tgid);
	if (!shared)
		return false;

	if (own->tid != (__u32)task->pid) {
		own->tid = task->pid;
		own->failures = 0;
	}
	walk->search_step = own->failures ? shared->search_step_of_process : own->search_step;
	if (!script_try_word(walk)) {
		__u32 failures = own->failures++;
		if ((failures >= SCRIPT_EAGER_SEARCHES && failures % SCRIPT_WALKS_PER_SEARCH) || !script_search(walk))
			return false;
		shared->search_step_of_process = walk->search_step;
	}
	own->search_step = walk->search_step;
	own->failures = 0;
	return true;
}

/* A walk that outlasts a time slice gets its thread preempted, and the resume would walk again, for ever. So after a
 * slow walk the thread must run for as long on its own. Its stacks until then are marked. */
static __always_inline int script_write_paced(struct script_walk *walk, struct task_struct *task)
{
	struct script_bookmark *own = script_bookmark_of(task->pid);
	if (!own || (own->resting_tid == (__u64)task->pid && task->se.sum_exec_runtime < own->rests_until_ns))
		return 0;

	__u64 start_ns = bpf_ktime_get_ns();
	int bytes = script_write_record(walk);
	__u64 spent_ns = bytes > SCRIPT_SLOW_WALK_BYTES ? bpf_ktime_get_ns() - start_ns : 0;
	if (spent_ns > SCRIPT_SLOW_WALK_NS) {
		own->resting_tid = task->pid;
		own->rests_until_ns = task->se.sum_exec_runtime + 2 * spent_ns;
	}
	return bytes;
}

static __always_inline int script_walk_current(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct script_walk *walk = RUNTIME_WALK(scratch, struct script_walk);

	walk->settings = *RUNTIME_DATA(scratch, struct script_settings);
	walk->base = scratch->config.base;
	walk->context = slot;
	walk->thread_pointer = thread_pointer(task);
	return script_find_shared_state(walk) || script_find_own_state(walk, task) ? script_write_paced(walk, task) : 0;
}
