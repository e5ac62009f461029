/* Calls of the allocator, from uprobes. Only the outermost counts: new calls malloc, and malloc calls mmap. */
#pragma once

#include "core/capture.h"
#include "core/sampler.h"

#define MAX_LIVE_BLOCKS 131072
/* Further below than this, a call is not inside the allocator but after a longjmp out of it. */
#define MAX_ALLOCATOR_STACK_BYTES 32768
#define PROT_NONE 0
#define MAP_FAILED (~0ull)

/* The sampled blocks that are unfreed, so that other frees need not be sent. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_LIVE_BLOCKS);
	__type(key, struct block_id);
	__type(value, __u8);
} live_blocks SEC(".maps");

static __always_inline bool send_block(struct task_struct *task, enum record_type type, __u64 address, __u64 now_ns)
{
	struct processor *processor = this_processor();
	struct block_record record = {
		.type = type,
		.tid = task_tid(task),
		.block = { address, task_pid(task) },
		.window_start_ns = window_at(now_ns).start_ns,
	};

	if (!processor)
		return false;
	__sync_fetch_and_add(&processor->senders, 1);
	bool is_sent = !bpf_ringbuf_output(&ring, &record, sizeof(record), ring_flags(type == RECORD_PROGRAM_STARTED));
	__sync_fetch_and_add(&processor->senders, -1);
	return is_sent;
}

static __always_inline void free_block(struct task_struct *task, __u64 address)
{
	struct block_id block = { address, task_pid(task) };

	if (!settings.live_allocations || !address || !bpf_map_lookup_elem(&live_blocks, &block))
		return;
	bpf_map_delete_elem(&live_blocks, &block);

	__u64 now_ns = bpf_ktime_get_ns();
	struct tally *tally = tally_of(window_at(now_ns).slot);
	if (!send_block(task, RECORD_BLOCK_FREED, address, now_ns) && tally)
		__sync_fetch_and_add(&tally->unreported_frees, 1);
}

static __always_inline __u64 requested_bytes(enum allocator_call call, const __u64 first, __u64 second, __u64 third)
{
	switch (call) {
	case CALL_MALLOC:
		return first;
	case CALL_CALLOC:
		return first * second;
	case CALL_REALLOC:
	case CALL_MEMALIGN:
		return second;
	case CALL_POSIX_MEMALIGN:
		return third;
	case CALL_MMAP:
		/* Address space that is only reserved is no memory. */
		return (__u32)third == PROT_NONE ? 0 : second;
	default:
		return 0;
	}
}

static __always_inline bool report_allocation(void *context, struct task_struct *task, struct thread *thread,
					      __u64 weight)
{
	__u64 now_ns = bpf_ktime_get_ns();
	struct scratch *scratch = scratch_begin(SCRATCH_ALLOC, SOURCE_ALLOC, task, now_ns);

	if (!scratch) {
		tally_loss(window_at(now_ns).slot, SOURCE_ALLOC, LOSS_HOOK_MISSED, weight);
		return false;
	}
	sampler_brake(SOURCE_ALLOC, now_ns);
	scratch->record.weight = weight;
	return capture(context, scratch, SCRATCH_ALLOC, thread, settings.live_allocations ? CAPTURE_NEEDS_RING : 0);
}

SEC("uprobe")
int on_allocator_call(struct pt_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = target_find(task);
	__u64 cookie = bpf_get_attach_cookie(context), sp = context->words[REGISTER_SP];
	__u64 first = context->words[REGISTER_ARGUMENT_1];
	enum allocator_call call = cookie & ~CALL_HAS_RETURN_PROBE;

	if (!thread)
		return 0;

	struct tally *tally = tally_of(0);
	if (tally)
		__sync_fetch_and_add(&tally->allocator_probes, cookie & CALL_HAS_RETURN_PROBE ? 2 : 1);
	if (thread->allocator_sp - sp < MAX_ALLOCATOR_STACK_BYTES)
		return 0;
	if (call == CALL_FREE || call == CALL_REALLOC)
		free_block(task, first);
	if (call == CALL_FREE)
		return 0;

	__u64 bytes =
		requested_bytes(call, first, context->words[REGISTER_ARGUMENT_2], context->words[REGISTER_ARGUMENT_3]);
	__u64 weight = bytes <= MAX_ALLOCATION_BYTES
			       ? sampler_charge(&thread->allocations, bytes, READ_ONCE(controls.step[SOURCE_ALLOC]))
			       : 0;
	thread->allocator_sp = cookie & CALL_HAS_RETURN_PROBE ? sp : 0;
	thread->allocation_result = call == CALL_POSIX_MEMALIGN ? first : 0;
	thread->allocation_bytes = weight && report_allocation(context, task, thread, weight) ? weight : 0;
	return 0;
}

SEC("uretprobe")
int on_allocator_return(struct pt_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	__u64 address = context->words[REGISTER_RESULT];

	if (!thread)
		return 0;
	thread->returned_sp = context->words[REGISTER_SP];
	thread->returned_ip = context->words[REGISTER_IP];
	if (!thread->allocator_sp || context->words[REGISTER_SP] < thread->allocator_sp + RETURN_ADDRESS_BYTES)
		return 0;
	thread->allocator_sp = 0;
	if (!settings.live_allocations || !thread->allocation_bytes)
		return 0;

	if (thread->allocation_result &&
	    ((__u32)address || bpf_probe_read_user(&address, sizeof(address), (void *)thread->allocation_result)))
		return 0;
	if (!address || address == MAP_FAILED)
		return 0;

	/* A block whose free would go unnoticed must not be shown as a leak. */
	struct block_id block = { address, task_pid(task) };
	__u64 now_ns = bpf_ktime_get_ns();
	__u8 present = true;
	if (bpf_map_update_elem(&live_blocks, &block, &present, BPF_ANY) ||
	    !send_block(task, RECORD_BLOCK_MADE, address, now_ns))
		tally_loss(window_at(now_ns).slot, SOURCE_ALLOC, LOSS_RING_FULL, thread->allocation_bytes);
	return 0;
}

/* Probes are set for one process at a time, so the daemon must hear of each new one. */
SEC("tp_btf/sched_process_fork")
int on_allocating_fork(__u64 *context)
{
	struct task_struct *parent = (void *)context[0], *child = (void *)context[1];

	if (settings.selection >= SELECT_CGROUPS && child->tgid != parent->tgid && target_find(parent))
		send_block(child, RECORD_PROGRAM_STARTED, 0, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_allocating_exec(__u64 *context)
{
	struct task_struct *task = (void *)context[0];

	if (target_find(task))
		send_block(task, RECORD_PROGRAM_STARTED, 0, bpf_ktime_get_ns());
	return 0;
}
