/* Appends the current thread's CPython frames to a record. */
#pragma once

#include "core/stack_copy.h"

/* A power of two that is more than all that comes before the Python frames. */
#define PYTHON_OUTPUT_START 4096
#define PYTHON_STEPS_PER_RUN 32
#define PYTHON_BOOKMARKS 2048

static __always_inline __u8 *python_output(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	return scratch ? scratch->data + scratch->used % PYTHON_OUTPUT_START : NULL;
}

#define PYTHON_READ(walk, destination, size, address) bpf_probe_read_user(destination, size, (void *)(address))
#define PYTHON_OUTPUT(walk) python_output((walk)->context)
#define PYTHON_PART __noinline
#include "abi/python_walk.h"

/* The daemon files an interpreter under its PID. At the next stack it is filed anew under what outlasts that PID: its
 * address space, which forks share and an exec ends; and if it is part of the program itself, under that program, so
 * that later runs are known from their first instruction. A wrong entry gives no frames, since code objects are
 * checked. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct python_process);
} pythons SEC(".maps");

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

static __always_inline void python_move(struct python_process *process, __u64 distance)
{
	process->runtime += distance;
	process->code_type += distance;
}

__noinline int python_look_up(__u64 key, struct python_process *ret)
{
	struct python_process *found = bpf_map_lookup_elem(&pythons, &key);
	return found && ret && !bpf_probe_read_kernel(ret, sizeof(*ret), found);
}

/* Linux 6.1 lets no map helper read through a global function's argument, hence the copy. */
__noinline int python_note_process(__u64 key, const struct python_process *process)
{
	struct python_process copy = {};

	return process && !bpf_probe_read_kernel(&copy, sizeof(copy), process) &&
	       !bpf_map_update_elem(&pythons, &key, &copy, BPF_ANY);
}

__noinline int python_find_process(struct python_process *process, __u64 pid)
{
	if (!process)
		return false;

	struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	struct inode *program = memory->exe_file->f_inode;
	__u64 start = memory->start_code;
	__u64 program_key = mix(mix(mix(0, program->i_ino), program->i_size), memory->end_code - start);
	__u64 space_key = mix(mix(program_key, start), memory->start_stack);

	if (python_look_up(pid, process)) {
		python_note_process(space_key, process);
		bpf_map_delete_elem(&pythons, &pid);
		if (process->code_type < start || process->code_type >= memory->end_data)
			return true;
		python_move(process, -start);
		python_note_process(program_key, process);
	} else if (python_look_up(space_key, process)) {
		return true;
	} else if (!python_look_up(program_key, process)) {
		return false;
	}
	python_move(process, start);
	return true;
}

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

__noinline int python_append(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct python_walk *walk = &scratch->python;
	if (!python_find_process(&walk->process, scratch->record.origin.pid))
		return 0;

	walk->context = slot;
	scratch->record.thread_pointer = thread_pointer(task);
	python_begin_search(walk, scratch->record.thread_pointer);
	if (!python_find_thread(walk, task->pid))
		return 0;

	python_begin_frames(walk);
	for (int run = 0; run < PYTHON_MAX_FRAME_STEPS / PYTHON_STEPS_PER_RUN && python_frame_run(walk);)
		run++;
	scratch->record.runtime_bytes = python_finish(walk);
	scratch->used += scratch->record.runtime_bytes;
	return 0;
}

_Static_assert(SCRATCH_HEAD_BYTES < PYTHON_OUTPUT_START, "the start of the Python frames would wrap around");
_Static_assert(SCRATCH_HEAD_BYTES + PYTHON_MAX_STACK_BYTES + PAGE_BYTES <= SCRATCH_DATA_BYTES,
	       "a page of stack must fit after the Python frames");
