/* Appends the current thread's CPython frames to a record. */
#pragma once

#include "core/runtimes.h"

#define PYTHON_STEPS_PER_RUN 32
#define PYTHON_BOOKMARKS 2048

#define PYTHON_READ(walk, destination, size, address) bpf_probe_read_user(destination, size, (void *)(address))
#define PYTHON_OUTPUT(walk) runtime_output((walk)->context)
#define PYTHON_PART __noinline
#include "runtime/python/walk.h"

/* In a process with many threads: a thread's state, or how far the search for it has come. It is only a hint. */
struct python_bookmark {
	__u64 thread;
	__u32 tid;
	__u32 is_unfinished;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_BOOKMARKS);
	__type(key, __u32);
	__type(value, struct python_bookmark);
} python_marks SEC(".maps");

/* Loops are nested, so that the verifier follows few turns of each. These return whether there is more to do. */
__noinline int python_search_run(struct python_walk *walk)
{
	for (int step = 0; step < PYTHON_STEPS_PER_RUN; step++)
		if (!python_search_step(walk))
			return false;
	return true;
}

__noinline int python_frame_run(struct python_walk *walk)
{
	for (int step = 0; step < PYTHON_STEPS_PER_RUN; step++)
		if (!python_frame_step(walk))
			return false;
	return true;
}

__noinline int python_find_thread(struct python_walk *walk, __u32 tid)
{
	__u32 index = tid % PYTHON_BOOKMARKS;
	struct python_bookmark *mark = bpf_map_lookup_elem(&python_marks, &index);
	if (!walk || !mark)
		return false;

	if (mark->tid == tid) {
		walk->thread = mark->thread;
		if (python_claim_thread(walk))
			return true;
		if (!mark->is_unfinished)
			walk->thread = 0;
		mark->tid = 0;
	}
	if (!python_search_run(walk))
		return walk->frame != 0;

	for (int run = 1; run < PYTHON_MAX_SEARCH_STEPS / PYTHON_STEPS_PER_RUN && python_search_run(walk);)
		run++;
	if (walk->thread)
		*mark = (struct python_bookmark){ walk->thread, tid, !walk->frame };
	return walk->frame != 0;
}

/* Settings that are another program's give no frames, since code objects are checked. */
__noinline int python_walk(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct python_walk *walk = RUNTIME_WALK(scratch, struct python_walk);

	walk->process = *RUNTIME_DATA(scratch, struct python_process);
	python_move(&walk->process, scratch->config.base);
	walk->context = slot;
	scratch->record.thread_pointer = thread_pointer(task);
	python_begin_search(walk, scratch->record.thread_pointer);
	if (!python_find_thread(walk, task->pid))
		return 0;

	python_begin_frames(walk);
	for (int run = 0; run < PYTHON_MAX_FRAME_STEPS / PYTHON_STEPS_PER_RUN && python_frame_run(walk);)
		run++;
	return python_finish(walk);
}
