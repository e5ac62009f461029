/* The one path that every kind's stacks take: counted in the stack maps where that is known to be right, else sent
 * through the ring with a copy of the stack, else counted as they are, else tallied as lost. */
#pragma once

#include "core/details.h"
#include "core/events.h"
#include "core/other_stacks.h"
#include "core/process_config.h"
#include "core/stack_copy.h"
#include "core/walker_calls.h"

#define EEXIST 17
#define EFAULT 14

/* The daemon creates the inner maps, since their sizes are settings. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, WINDOW_SLOTS);
	__type(key, __u32);
	__type(value, __u32);
} stack_maps SEC(".maps"), count_maps SEC(".maps");

/* Leaves and chains of callers that unwinding has shown the frame-pointer walk to get right. The daemon sets the size.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u8);
} proofs SEC(".maps");

enum {
	/* The record has more to say than a count can hold. */
	CAPTURE_NEEDS_RING = 1 << 0,
	CAPTURE_NO_STACK = 1 << 1,
	/* The hook is the switch, and not the resume after it. */
	CAPTURE_IN_SWITCH = 1 << 2,
};

/* Once code is unmapped the proofs no longer match, so the daemon gets a record that tells it. */
static __always_inline __u64 image_hash(const struct stack_record *record)
{
	const struct origin *origin = &record->origin;

	return mix(mix(mix(record->code_pages, origin->process_start_ns), origin->pid), origin->exec_count);
}

__noinline __u64 hash_callers(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	__u64 hash = ~image_hash(&scratch->record);
	for (__u32 frame = 1; frame < MAX_CHAIN_FRAMES && frame < READ_ONCE(scratch->record.chain_frames); frame++)
		hash = mix(hash, scratch->chain[frame]);
	return hash;
}

static __always_inline void walk_user_chain(void *context, struct scratch *scratch)
{
	if (scratch->record.chain_frames)
		return;

	long bytes = bpf_get_stack(context, scratch->chain, CHAIN_BYTES, BPF_F_USER_STACK);
	scratch->record.chain_frames = bytes > 0 ? bytes / sizeof(__u64) : 0;
}

/* Whether a frame keeps its frame pointer is a fact about its address, so a proven leaf may be combined with any
 * proven chain of callers. Code without frame pointers never has a proven leaf, and is never walked. */
static __always_inline bool is_proven(void *context, struct scratch *scratch, __u32 slot)
{
	struct stack_record *record = &scratch->record;

	record->leaf_proof = mix(image_hash(record), record->registers[REGISTER_IP]);
	if (!bpf_map_lookup_elem(&proofs, &record->leaf_proof))
		return false;

	walk_user_chain(context, scratch);
	record->callers_proof = hash_callers(slot);
	return bpf_map_lookup_elem(&proofs, &record->callers_proof);
}

/* A count is one thread's, so no other CPU adds to it at the same time. */
static __always_inline void add_figures(struct wait_figures *sum, const struct wait_figures *figures)
{
	sum->waits += figures->waits;
	if (figures->longest_us > sum->longest_us)
		sum->longest_us = figures->longest_us;
}

__noinline int add_count(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return false;

	const struct stack_record *record = &scratch->record;
	__u32 window_slot = record->window_slot;
	void *counts = bpf_map_lookup_elem(&count_maps, &window_slot);
	if (!counts)
		return false;

	scratch->key.origin = record->origin;
	scratch->key.unix_second = (record->time_ns + controls.wall_offset_ns) / NS_PER_SECOND;
	struct count *count = bpf_map_lookup_elem(counts, &scratch->key);
	if (!count) {
		struct count first = { .first_ns = record->time_ns };
		bpf_map_update_elem(counts, &scratch->key, &first, BPF_NOEXIST);
		count = bpf_map_lookup_elem(counts, &scratch->key);
		if (!count)
			return false;
	}
	__sync_fetch_and_add(&count->weight, record->weight);
	__sync_fetch_and_add(&count->runnable_weight, record->runnable_weight);
	__sync_fetch_and_add(&count->samples, 1);
	add_figures(&count->blocked, &record->blocked);
	add_figures(&count->runnable, &record->runnable);
	count->last_ns = record->time_ns;
	if (settings.events)
		send_counted_event(slot, count->first_ns);
	return true;
}

/* False if a stack collides with another or a map is full. BPF_F_REUSE_STACKID would give old counts the new stack. */
static __always_inline bool count_in_kernel(void *context, struct scratch *scratch, __u32 slot)
{
	__u32 window_slot = scratch->record.window_slot;
	void *stacks = bpf_map_lookup_elem(&stack_maps, &window_slot);
	if (!stacks)
		return false;

	/* An empty stack, as the kernel's is for a sample in user code, is reported as EFAULT. */
	long id = settings.kernel_stacks ? bpf_get_stackid(context, stacks, 0) : -EFAULT;
	if (id < 0 && id != -EFAULT)
		return false;
	scratch->key.kernel_stack_id = id < 0 ? NO_STACK : id;

	id = scratch->record.origin.has_user_stack ? bpf_get_stackid(context, stacks, BPF_F_USER_STACK) : -EFAULT;
	if (id < 0 && id != -EFAULT)
		return false;
	scratch->key.user_stack_id = id < 0 ? NO_STACK : id;
	return add_count(slot);
}

__noinline int append_user_chain(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	__u64 used = scratch->used, chain_bytes = scratch->record.chain_frames * sizeof(__u64);
	barrier_var(chain_bytes);
	if (used > CHAIN_BYTES || chain_bytes > CHAIN_BYTES)
		return 0;
	bpf_probe_read_kernel(scratch->data + used, chain_bytes, scratch->chain);
	scratch->used += chain_bytes;
	return 0;
}

__noinline int send_record(__u32 slot, int is_urgent)
{
	struct scratch *scratch = scratch_at(slot);
	return scratch &&
	       !bpf_ringbuf_output(&ring, &scratch->record, scratch_record_bytes(scratch), ring_flags(is_urgent));
}

/* In the order that struct stack_record gives. */
static __always_inline void append_stacks(void *context, struct scratch *scratch, __u32 slot, bool copies,
					  void *walkers, struct thread *thread)
{
	struct stack_record *record = &scratch->record;

	/* Only a waker's kernel stack tells whether it was an interrupt. */
	bool wants_kernel = settings.kernel_stacks || slot == SCRATCH_WAKER;
	long bytes = wants_kernel ? bpf_get_stack(context, scratch->data, CHAIN_BYTES, 0) : 0;
	scratch->used = bytes > 0 ? bytes : 0;
	record->kernel_frames = scratch->used / sizeof(__u64);
	if (!record->origin.has_user_stack)
		return;

	if (copies)
		process_config_load(slot);
	if (!copies || stack_copy_plan(scratch, bpf_get_current_task_btf()))
		walk_user_chain(context, scratch);
	append_user_chain(slot);
	if (!copies)
		return;

	run_walker_paced(context, walkers, scratch, slot, thread);
	stack_copy(slot);
	other_stacks_copy(slot);
}

__noinline int tally_record(__u32 slot, int is_kept)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const struct stack_record *record = &scratch->record;
	struct tally *tally = tally_of(record->window_slot);
	__u64 source = record->origin.source, weight = record->weight + record->runnable_weight;
	if (!tally || source >= SOURCE_WEIGHTED)
		return 0;

	__sync_fetch_and_add(&tally->stacks[source], 1);
	if (record->runtime)
		__sync_fetch_and_add(&tally->extra_stacks[source], scratch->config.extra_stacks);
	__sync_fetch_and_add(&tally->taken[source], weight);
	if (!is_kept)
		__sync_fetch_and_add(&tally->lost[source][LOSS_RING_FULL], weight);
	return 0;
}

/* Takes the current task's stacks for the record begun in `scratch`, and releases it. `thread` may be NULL.
 * Returns whether the record was kept. */
static __always_inline bool capture(void *context, struct scratch *scratch, enum scratch_slot slot,
				    struct thread *thread, __u32 how)
{
	struct stack_record *record = &scratch->record;
	struct processor *processor = this_processor();
	bool may_count = !(how & (CAPTURE_NEEDS_RING | CAPTURE_NO_STACK)), is_kept = false;
	bool copies = settings.copy_slots & (1 << slot);

	if (!processor) {
		scratch_release(scratch);
		return false;
	}
	__sync_fetch_and_add(&processor->senders, 1);
	if ((settings.cmdline_slots & (1 << slot)) && !(how & CAPTURE_NO_STACK))
		details_add_cmdline(slot);

	/* A program's first stack wakes the daemon, which must open its files while it lives. */
	bool is_first =
		record->origin.has_user_stack && thread && thread->announced_exec != record->origin.exec_count + 1;
	if (may_count && !is_first &&
	    (!record->origin.has_user_stack || !copies || (settings.count_proven && is_proven(context, scratch, slot))))
		is_kept = details_keep_for_count(slot) && count_in_kernel(context, scratch, slot);

	if (!is_kept) {
		if (!(how & CAPTURE_NO_STACK))
			append_stacks(context, scratch, slot, copies, walkers_of(slot, how & CAPTURE_IN_SWITCH),
				      thread);
		details_append(slot);
		is_kept = send_record(slot, is_first);
		if (is_kept && is_first)
			thread->announced_exec = record->origin.exec_count + 1;
	}
	if (!is_kept && may_count) {
		/* A stack without its details is better than none. */
		details_keep_for_count(slot);
		is_kept = count_in_kernel(context, scratch, slot);
	}

	tally_record(slot, is_kept);
	__sync_fetch_and_add(&processor->senders, -1);
	scratch_release(scratch);
	return is_kept;
}

/* The common case: a weight for the current task's stack. */
static __always_inline void capture_weight(void *context, enum scratch_slot slot, enum stack_source source,
					   struct thread *thread, __u64 weight)
{
	__u64 now_ns = bpf_ktime_get_ns();
	struct scratch *scratch = scratch_begin(slot, source, bpf_get_current_task_btf(), now_ns);

	if (!scratch) {
		tally_loss(window_at(now_ns).slot, source, LOSS_HOOK_MISSED, weight);
		return;
	}
	scratch->record.weight = weight;
	capture(context, scratch, slot, thread, 0);
}
