/* Where a record is put together before it is counted or sent. */
#pragma once

#include "abi/runtimes.h"
#include "core/task.h"
#include "core/uprobe_registers.h"

#define CHAIN_BYTES (MAX_CHAIN_FRAMES * sizeof(__u64))
#define SCRATCH_HEAD_BYTES (2 * CHAIN_BYTES)
/* Interpreter frames may take the stack's room too. */
#define SCRATCH_DATA_BYTES (SCRATCH_HEAD_BYTES + MAX_RUNTIME_BYTES + STACK_PART_BYTES)

/* Where the search for a wait's cause has got to. Addresses are numbers, which global functions can be given. */
struct wait_search {
	__u64 task;
	__u64 stack_top;
	__u64 dentry;
	__u64 vfsmount;
	__u64 root_dentry;
	__u64 root_vfsmount;
	__u64 throttled_ns;
	__u32 limit_signs;
	__u32 may_read_user;
};

struct scratch {
	__u64 users;
	/* Bytes of data that are filled. */
	__u64 used;
	__u64 copy_next;
	__u64 copy_end;
	struct count_key key;
	__u64 chain[MAX_CHAIN_FRAMES];
	struct process_config config;
	/* The state of whichever walker runs. */
	__u64 walk[RUNTIME_WALK_BYTES / sizeof(__u64)];
	struct wait_search search;
	__u64 has_details;
	struct details details;
	struct stack_record record;
	__u8 data[SCRATCH_DATA_BYTES + sizeof(struct details)];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCH_SLOTS);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_at(__u32 slot)
{
	return bpf_map_lookup_elem(&scratches, &slot);
}

static __always_inline void scratch_release(struct scratch *scratch)
{
	__sync_fetch_and_add(&scratch->users, -1);
}

/* Starts a record about `task`. NULL if a preempted run of the same program holds the space. */
static __always_inline struct scratch *scratch_begin(enum scratch_slot slot, enum stack_source source,
						     struct task_struct *task, __u64 now_ns)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return NULL;

	__sync_fetch_and_add(&scratch->users, 1);
	if (READ_ONCE(scratch->users) != 1) {
		scratch_release(scratch);
		return NULL;
	}

	struct stack_record *record = &scratch->record;
	struct window window = window_at(now_ns);
	__builtin_memset(record, 0, __builtin_offsetof(struct stack_record, registers));
	scratch->used = 0;
	scratch->has_details = false;
	scratch->details.head = (struct details_head){ 0 };
	record->type = RECORD_STACK;
	record->time_ns = now_ns;
	record->window_slot = window.slot;
	record->window_start_ns = window.start_ns;
	record->origin.source = source;
	task_describe(task, &record->origin);

	bpf_probe_read_kernel(record->registers, sizeof(record->registers), (void *)bpf_task_pt_regs(task));
	if (settings.allocations)
		undo_uprobe(task, record->registers);
	/* The kernel's I/O workers share a process's memory, and have never run in it. */
	record->origin.has_user_stack =
		settings.user_stacks && task_has_user_stack(task) && record->registers[REGISTER_IP];
	if (record->origin.has_user_stack)
		record->code_pages = task->mm->exec_vm;
	return scratch;
}

static __always_inline __u64 scratch_record_bytes(const struct scratch *scratch)
{
	__u64 used = scratch->used;

	if (used > sizeof(scratch->data))
		used = 0;
	/* Or clang adds first, and older verifiers do not carry the bound over to the sum. */
	barrier_var(used);
	return sizeof(scratch->record) + used;
}
