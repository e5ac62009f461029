/* Calls of the allocator, from uprobes. Only the outermost counts: new calls malloc, and malloc calls mmap.
 *
 * There are no return probes. They replace the return address on the stack, which kills programs that use signal
 * stacks, green threads, exceptions or seccomp. A nested call is told by where it comes from, and for `live` the
 * allocator's own return instructions are probed. */
#pragma once

#include "abi/allocators.h"
#include "core/capture.h"
#include "core/sampler.h"

#define MAX_LIVE_BLOCKS 131072
/* Further below than this, a call is not inside the allocator. */
#define MAX_ALLOCATOR_STACK_BYTES 32768
#define ARM64_LINK_REGISTER 30
#define PROT_NONE 0
#define MAP_FAILED (~0ull)

/* The sampled blocks that are unfreed, so that other frees need not be sent. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_LIVE_BLOCKS);
	__type(key, struct block_id);
	__type(value, __u8);
} live_blocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_PROBED_FILES);
	__type(key, __u32);
	__type(value, struct inner_calls);
} inner_calls SEC(".maps");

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

/* Returns whether the block was a sampled one. */
static __always_inline bool free_block(struct task_struct *task, __u64 address, enum record_type type)
{
	struct block_id block = { address, task_pid(task) };

	if (!settings.live_allocations || !address || !bpf_map_lookup_elem(&live_blocks, &block))
		return false;
	bpf_map_delete_elem(&live_blocks, &block);

	__u64 now_ns = bpf_ktime_get_ns();
	struct tally *tally = tally_of(window_at(now_ns).slot);
	if (!send_block(task, type, address, now_ns) && tally)
		__sync_fetch_and_add(&tally->unreported_frees, 1);
	return true;
}

/* A block whose free would go unnoticed must not be shown as a leak. */
static __always_inline bool follow_block(struct task_struct *task, __u64 address, enum record_type type)
{
	struct block_id block = { address, task_pid(task) };
	__u8 present = true;

	return !bpf_map_update_elem(&live_blocks, &block, &present, BPF_ANY) &&
	       send_block(task, type, address, bpf_ktime_get_ns());
}

static __always_inline __u64 requested_bytes(enum allocator_site site, __u64 first, __u64 second, __u64 third)
{
	switch (site) {
	case SITE_MALLOC:
		return first;
	case SITE_CALLOC:
		return first * second;
	case SITE_REALLOC:
	case SITE_MEMALIGN:
		return second;
	case SITE_POSIX_MEMALIGN:
		return third;
	case SITE_MMAP:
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

/* Whether an address is that of an inner call in the file whose probe `cookie` lies at `probe_ip`. */
__noinline int is_inner_call(__u64 return_address, __u64 probe_ip, __u64 cookie_word)
{
	union allocator_cookie cookie = { cookie_word };
	__s64 distance = return_address - probe_ip;
	__u32 file = cookie.file, wanted = cookie.address + distance, at = 0;
	struct inner_calls *calls = bpf_map_lookup_elem(&inner_calls, &file);

	if (!calls || distance != (__s32)distance)
		return false;
	for (__u32 half = INNER_CALL_SLOTS / 2; half; half /= 2) {
		/* Without a branch, which would make the verifier walk every path. */
		at += half & ((__u64)calls->addresses[(at + half - 1) & (INNER_CALL_SLOTS - 1)] - wanted) >> 32;
		barrier_var(at);
	}
	return calls->addresses[at & (INNER_CALL_SLOTS - 1)] == wanted;
}

static __always_inline __u64 return_address_at_entry(struct pt_regs *context)
{
#ifdef __TARGET_ARCH_arm64
	return context->words[ARM64_LINK_REGISTER];
#else
	__u64 address = 0;
	bpf_probe_read_user(&address, sizeof(address), (void *)context->words[REGISTER_SP]);
	return address;
#endif
}

/* Whether `call` was made by the allocator itself, on behalf of the `outer` one. */
static __always_inline bool is_nested(const struct allocator_call *call, const struct allocator_call *outer)
{
	/* A tail call, as from realloc(NULL, size) to malloc(size), leaves the stack as the outer call found it. */
	if (call->sp == outer->sp)
		return outer->may_tail_call && call->return_address == outer->return_address && call->ip != outer->ip &&
		       call->bytes == outer->bytes;

	/* The outer call may be in another file, as when jemalloc calls libc's mmap. */
	return outer->sp - call->sp < MAX_ALLOCATOR_STACK_BYTES &&
	       (is_inner_call(call->return_address, outer->ip, outer->cookie) ||
		is_inner_call(call->return_address, call->ip, call->cookie));
}

static __always_inline void enter_allocator(struct pt_regs *context, struct task_struct *task, struct thread *thread,
					    union allocator_cookie cookie)
{
	struct allocator_call *outer = &thread->allocator_call;
	__u64 first = context->words[REGISTER_ARGUMENT_1];
	struct allocator_call call = {
		.sp = context->words[REGISTER_SP],
		.ip = context->words[REGISTER_IP],
		.return_address = return_address_at_entry(context),
		.cookie = cookie.word,
		.bytes = requested_bytes(cookie.site, first, context->words[REGISTER_ARGUMENT_2],
					 context->words[REGISTER_ARGUMENT_3]),
		.result_address = cookie.site == SITE_POSIX_MEMALIGN ? first : 0,
		.may_tail_call = cookie.may_tail_call,
	};

	/* realloc of a block tail-calls nothing but another file's realloc. */
	bool is_unrelated = outer->is_resizing && call.sp == outer->sp && cookie.site != SITE_REALLOC;
	if (!is_unrelated && is_nested(&call, outer)) {
		if (call.sp == outer->sp)
			outer->may_tail_call = call.may_tail_call;
		return;
	}

	struct tally *tally = outer->unreturned_weight ? tally_of(window_at(bpf_ktime_get_ns()).slot) : NULL;
	if (tally)
		__sync_fetch_and_add(&tally->unseen_returns, 1);

	/* The old block is let go now, since another thread may be given its address before this call returns. */
	call.is_resizing = cookie.site == SITE_REALLOC && first;
	if (call.is_resizing && free_block(task, first, RECORD_BLOCK_RESIZING) && call.bytes)
		call.resized_block = first;
	*outer = call;

	__u64 step = READ_ONCE(controls.step[SOURCE_ALLOC]);
	__u64 weight = call.bytes <= MAX_ALLOCATION_BYTES ? sampler_charge(&thread->allocations, call.bytes, step) : 0;
	if (weight && report_allocation(context, task, thread, weight) && settings.live_allocations)
		outer->unreturned_weight = weight;
}

static __always_inline void leave_allocator(struct task_struct *task, struct allocator_call *call, __u64 address)
{
	__u64 weight = call->unreturned_weight, resized_block = call->resized_block;

	call->sp = call->unreturned_weight = call->resized_block = 0;
	if (!address && resized_block)
		follow_block(task, resized_block, RECORD_BLOCK_KEPT);
	if (!weight)
		return;

	if (call->result_address &&
	    ((__u32)address || bpf_probe_read_user(&address, sizeof(address), (void *)call->result_address)))
		return;
	if (address && address != MAP_FAILED && !follow_block(task, address, RECORD_BLOCK_MADE))
		tally_loss(window_at(bpf_ktime_get_ns()).slot, SOURCE_ALLOC, LOSS_RING_FULL, weight);
}

SEC("uprobe")
int on_allocator_site(struct pt_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = target_find(task);
	union allocator_cookie cookie = { bpf_get_attach_cookie(context) };
	__u64 first = context->words[REGISTER_ARGUMENT_1], result = context->words[REGISTER_RESULT];
	__u32 fill = context->words[REGISTER_ARGUMENT_2];

	if (!thread)
		return 0;

	struct tally *tally = tally_of(0);
	if (tally)
		__sync_fetch_and_add(&tally->allocator_probes, 1);

	/* At a nested call's exit the stack pointer is lower. */
	bool is_outer = context->words[REGISTER_SP] == thread->allocator_call.sp;
	if (cookie.site < SITE_FREE)
		enter_allocator(context, task, thread, cookie);
	else if (cookie.site == SITE_FREE)
		free_block(task, first, RECORD_BLOCK_FREED);
	else if (is_outer && (cookie.site == SITE_RETURN || !fill))
		leave_allocator(task, &thread->allocator_call, cookie.site == SITE_RETURN ? result : first);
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
