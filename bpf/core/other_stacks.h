/* Copies the stacks that a thread came from, after the one that it is on. The kernel knows of a signal stack. Any other
 * switch is described only by unwind rules, so the daemon says where those have led before. */
#pragma once

#include "core/stack_copy.h"

/* In a signal frame: from uc_stack, which describes the signal stack, to the interrupted code's stack pointer. */
#ifdef __TARGET_ARCH_arm64
#define UC_STACK_TO_SP_BYTES 416
#else
#define UC_STACK_TO_SP_BYTES 144
#endif
#define SIGNAL_FRAME_ALIGNMENT 16
/* Two nested loops of this length search 16 KB. The largest frame, with AMX's registers, takes 12 KB. */
#define SIGNAL_SEARCH_STEPS 32

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 256);
	__type(key, __u32);
	__type(value, struct wanted_stacks);
} wanted_stacks SEC(".maps");

struct signal_stack {
	__u64 address;
	__u64 flags;
	__u64 size;
};

/* Sends the pages from `start` to `end` as further parts. */
__noinline int other_stack_copy(__u32 slot, __u64 start, __u64 end)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct stack_record *record = &scratch->record;
	__u32 first_part = record->stack_parts;
	__u64 index = record->other_stack_count;
	barrier_var(index);
	if (index >= MAX_OTHER_STACKS)
		return 0;

	struct other_stack *other = &record->other_stacks[index];
	other->address = scratch->copy_next = start & ~(__u64)(PAGE_BYTES - 1);
	scratch->copy_end = end;
	for (int part = 0; part < MAX_STACK_PARTS; part++)
		if (!stack_copy_part(slot))
			break;

	other->offset = record->stack_bytes + first_part * STACK_PART_BYTES;
	other->size = (record->stack_parts - first_part) * STACK_PART_BYTES;
	record->other_stack_count++;
	return 0;
}

/* How far the frame lies below the top of the signal stack depends on the processor's registers, so it is found by its
 * description of that stack. Returns the interrupted code's stack pointer, or 0. */
__noinline __u64 search_signal_frame(__u64 from, __u64 stack_address, __u64 stack_size)
{
	for (__u64 step = 0; step < SIGNAL_SEARCH_STEPS; step++) {
		__u64 address = from - step * SIGNAL_FRAME_ALIGNMENT, sp = 0;
		struct signal_stack found;

		bpf_probe_read_user(&found, sizeof(found), (void *)address);
		if (found.address == stack_address && found.size == stack_size) {
			bpf_probe_read_user(&sp, sizeof(sp), (void *)(address + UC_STACK_TO_SP_BYTES));
			return sp;
		}
	}
	return 0;
}

__noinline int copy_interrupted_stack(__u32 slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 from = (task->sas_ss_sp + task->sas_ss_size) & ~(__u64)(SIGNAL_FRAME_ALIGNMENT - 1), sp = 0;

	for (int run = 0; run < SIGNAL_SEARCH_STEPS && !sp; run++)
		sp = search_signal_frame(from - (__u64)run * SIGNAL_SEARCH_STEPS * SIGNAL_FRAME_ALIGNMENT,
					 task->sas_ss_sp, task->sas_ss_size);
	if (!sp)
		return 0;

	__u64 live = live_stack_bytes(task, sp);
	return other_stack_copy(slot, sp - RED_ZONE_BYTES,
				sp + (live <= MAX_LIVE_STACK_BYTES ? live + sizeof(__u64) : 2 * PAGE_BYTES));
}

/* The top of the stack that the thread was started on, if the first copy did not reach it. Else, or if unknown, 0. */
static __always_inline __u64 left_stack_top(struct task_struct *task, __u64 sp, __u64 copy_end)
{
	bool is_main = task->pid == task->tgid;
	__u64 top = is_main ? task->mm->start_stack : thread_pointer(task);

	if (sp <= top && top <= copy_end)
		return 0;
#ifndef __TARGET_ARCH_arm64
	/* A C library's thread pointer points to itself. Any other says nothing about a stack. */
	__u64 self = 0;
	if (!is_main && (bpf_probe_read_user(&self, sizeof(self), (void *)top) || self != top))
		return 0;
#endif
	return top;
}

__noinline int copy_wanted_stacks(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const struct stack_record *record = &scratch->record;
	const struct wanted_stacks *wanted = bpf_map_lookup_elem(&wanted_stacks, &record->origin.pid);
	if (!wanted || wanted->process_start_ns != record->origin.process_start_ns ||
	    wanted->exec_count != record->origin.exec_count)
		return 0;

	if (wanted->own_stack_bytes && record->left_stack_top)
		other_stack_copy(slot, record->left_stack_top - wanted->own_stack_bytes,
				 record->left_stack_top + sizeof(__u64));
	for (int i = 0; i < MAX_WANTED_RANGES; i++) {
		const struct wanted_range *range = &wanted->ranges[i];
		if (range->tid == record->origin.tid)
			other_stack_copy(slot, range->address, range->address + range->size);
	}
	return 0;
}

/* Call it after stack_copy(). */
__noinline int other_stacks_copy(__u32 slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	__u64 sp = scratch->record.registers[REGISTER_SP];
	scratch->record.left_stack_top = left_stack_top(task, sp, scratch->copy_end);
	if (sp - task->sas_ss_sp < task->sas_ss_size)
		copy_interrupted_stack(slot);
	if (scratch->record.needs & NEEDS_OTHER_STACKS)
		copy_wanted_stacks(slot);
	return 0;
}
