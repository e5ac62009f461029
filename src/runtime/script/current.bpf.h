/* Appends the current thread's frames to a record. Include it after the language's walk.h. */
#pragma once

#include "runtime/script/walk.h"

#define SCRIPT_BOOKMARKS 2048
/* A thread has no state at the start of its life. One that still has none after so many walks is searched seldom. */
#define SCRIPT_EAGER_SEARCHES 16
#define SCRIPT_WALKS_PER_SEARCH 128

/* By thread ID. All of it is only a hint. */
struct script_bookmark {
	__u32 tid;
	__u32 failures;
	__u32 search_step;
	/* Where the last search in the process of this ID ended. */
	__u32 search_step_of_process;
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
	return script_find_shared_state(walk) || script_find_own_state(walk, task) ? script_write_record(walk) : 0;
}
