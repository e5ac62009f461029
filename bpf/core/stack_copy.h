/* Copies the live part of the current task's user stack, for the daemon to unwind. */
#pragma once

#include "core/scratch.h"

#define PAGES_PER_PART (STACK_PART_BYTES / PAGE_BYTES)
#define MIN_GOROUTINE_STACK_BYTES 2048

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return task->thread.uw.tp_value;
#else
	return task->thread.fsbase;
#endif
}

/* Go keeps the running goroutine in a register, and the goroutine begins with the bounds of its stack. */
static __always_inline __u64 goroutine_stack_top(const struct stack_record *record)
{
	__u64 bounds[2] = { 0, 0 }, sp = record->registers[REGISTER_SP];

	if (record->registers[REGISTER_GOROUTINE] < PAGE_BYTES || record->registers[REGISTER_GOROUTINE] % sizeof(__u64))
		return 0;
	bpf_probe_read_user(bounds, sizeof(bounds), (void *)record->registers[REGISTER_GOROUTINE]);

	__u64 size = bounds[1] - bounds[0];
	if (sp < bounds[0] || sp >= bounds[1] || (size & (size - 1)) || bounds[1] % MIN_GOROUTINE_STACK_BYTES)
		return 0;
	return size >= MIN_GOROUTINE_STACK_BYTES ? bounds[1] : 0;
}

/* The main thread's stack ends where the kernel began it; C libraries put the others' below the thread pointer. */
static __always_inline __u64 live_stack_bytes(struct task_struct *task, __u64 sp)
{
	__u64 to_main = task->mm->start_stack - sp, to_thread = thread_pointer(task) - sp;
	return to_main < to_thread ? to_main : to_thread;
}

/* Sets where the copy starts and ends. Returns whether the unwinder may need the frame-pointer chain as well. */
static __always_inline bool stack_copy_plan(struct scratch *scratch, struct task_struct *task)
{
	struct stack_record *record = &scratch->record;
	__u64 sp = record->registers[REGISTER_SP];
	__u64 live = live_stack_bytes(task, sp);
	bool wants_more = record->needs & NEEDS_MORE_STACK, wants_chain = record->needs;

	record->stack_address = sp - RED_ZONE_BYTES;
	if (live > STACK_PART_BYTES) {
		__u64 top = goroutine_stack_top(record);
		if (top) {
			live = top - sp;
			wants_chain = true;
		}
	}
	if (sp - task->sas_ss_sp < task->sas_ss_size)
		live = task->sas_ss_sp + task->sas_ss_size - sp;
	if (live > MAX_LIVE_STACK_BYTES) {
		live = wants_more ? MAX_LIVE_STACK_BYTES : STACK_PART_BYTES - PAGE_BYTES;
		record->flags |= STACK_TOP_UNKNOWN;
		wants_chain = true;
	}
	scratch->copy_end = sp + live + sizeof(__u64);
	return wants_chain;
}

#define LEAF_ONLY_BYTES (2 * RED_ZONE_BYTES)

/* The last quarter of the ring is kept for stacks that are not deep. */
static __always_inline bool is_ring_crowded(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 4 * 3;
}

static __always_inline bool may_copy_part(void)
{
	struct processor *processor = this_processor();
	__u64 second = bpf_ktime_get_ns() / NS_PER_SECOND;

	if (!processor || is_ring_crowded())
		return false;
	if (processor->copy_second != second) {
		processor->copy_second = second;
		processor->copied_bytes = 0;
	}
	processor->copied_bytes += STACK_PART_BYTES;
	return processor->copied_bytes <= settings.copy_bytes_per_second;
}

/* Sends the part at scratch->copy_next. Returns whether another should follow. */
__noinline int stack_copy_part(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch || scratch->copy_next >= scratch->copy_end || !may_copy_part())
		return false;

	struct stack_part_record *part = bpf_ringbuf_reserve(&ring, sizeof(*part), 0);
	if (!part)
		return false;

	part->type = RECORD_STACK_PART;
	part->index = scratch->record.stack_parts++;
	part->tid = scratch->record.origin.tid;
	part->time_ns = scratch->record.time_ns;

	/* One untouched page fails a whole read, and leaves zeroes. */
	long failed = -1;
	for (__u32 page = 0; page < PAGES_PER_PART; page++) {
		failed &= bpf_probe_read_user(part->bytes + (__u64)page * PAGE_BYTES, PAGE_BYTES,
					      (void *)scratch->copy_next);
		scratch->copy_next += PAGE_BYTES;
	}
	bpf_ringbuf_submit(part, ring_flags(false));
	return !failed || !(scratch->record.flags & STACK_TOP_UNKNOWN);
}

/* Appends up to the end of a page. Returns whether there is more to copy. */
__noinline int stack_copy_page(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch || scratch->copy_next >= scratch->copy_end)
		return false;

	__u64 size = PAGE_BYTES - scratch->copy_next % PAGE_BYTES, used = scratch->used;
	if (size > scratch->copy_end - scratch->copy_next)
		size = scratch->copy_end - scratch->copy_next;
	barrier_var(size);
	if (size > PAGE_BYTES || used > SCRATCH_DATA_BYTES - PAGE_BYTES)
		return false;

	/* The red zone may reach below the stack, so a fault there says nothing about the top. */
	bool is_red_zone = scratch->copy_next + size <= scratch->record.registers[REGISTER_SP];
	if (bpf_probe_read_user(scratch->data + used, size, (void *)scratch->copy_next) && !is_red_zone &&
	    (scratch->record.flags & STACK_TOP_UNKNOWN))
		return false;

	scratch->used += size;
	scratch->record.stack_bytes += size;
	scratch->copy_next += size;
	return true;
}

/* No prologue makes a system call. */
static __always_inline void copy_code(struct stack_record *record)
{
	if ((__s32)record->registers[REGISTER_SYSCALL] < 0 &&
	    !bpf_probe_read_user(record->code, sizeof(record->code), (void *)record->registers[REGISTER_IP]))
		record->flags |= STACK_HAS_CODE;
}

__noinline int stack_copy(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	scratch->record.flags |= STACK_COPIED;
	copy_code(&scratch->record);
	scratch->copy_next = scratch->record.stack_address;
	if (scratch->copy_end - scratch->copy_next > 2 * STACK_PART_BYTES && is_ring_crowded()) {
		__u64 end = scratch->copy_end;
		scratch->copy_end = scratch->copy_next + LEAF_ONLY_BYTES;
		stack_copy_page(slot);
		scratch->copy_end = end;
		return 0;
	}
	/* A long runtime's part leaves room for fewer pages; the parts take the rest. */
	for (int page = 0; page < PAGES_PER_PART && scratch->used <= SCRATCH_DATA_BYTES - PAGE_BYTES; page++)
		if (!stack_copy_page(slot))
			return 0;
	for (int part = 0; part < MAX_STACK_PARTS; part++)
		if (!stack_copy_part(slot))
			break;
	return 0;
}
