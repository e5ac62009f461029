/* The maps and variables that every hook shares. */
#pragma once

#include "abi/controls.h"
#include "abi/records.h"
#include "core/kernel_types.h"

#define NS_PER_US 1000
#define NS_PER_SECOND 1000000000ull
#define READ_ONCE(variable) (*(volatile typeof(variable) *)&(variable))

const volatile struct settings settings;
struct controls controls;

/* Lays amounts end to end and draws one uniform point in each successive step. See sampler.h. */
struct sampler {
	__u64 step;
	__u64 position;
	__u64 point;
};

/* A wait whose stack is still to be taken. */
struct wait {
	__u64 start_ns;
	__u64 wake_ns;
	__u64 end_ns;
	__u64 run_delay_ns;
	/* Where the part that no listing has charged begins. */
	__u64 unlisted_ns;
	/* What it is charged: before and after the wake-up where that is stamped, else all in blocked_ns. */
	__u64 blocked_ns;
	__u64 runnable_ns;
	__u32 tid;
	__u16 flags;
	__u8 state;
	bool is_exact;
};

/* The page fault that a thread is in. A stretch is a part of it with no context switch. */
struct fault {
	__s64 grown;
	__s64 pages_before;
	__s64 local_pages_before;
	/* One more than the CPU on which the stretch began, or 0 between stretches. */
	__u32 cpu;
	__u8 emptied_before;
	bool is_open;
};

/* A thread's latest call of the allocator, other than those that the allocator made itself. */
struct allocator_call {
	/* On entry. sp is 0 once the call has been seen to return. */
	__u64 sp;
	__u64 ip;
	__u64 return_address;
	__u64 cookie;
	__u64 bytes;
	/* Where posix_memalign will store the block's address. */
	__u64 result_address;
	/* For `live`: the weight of a sampled call, and the sampled block that realloc was given. */
	__u64 unreturned_weight;
	__u64 resized_block;
	bool is_resizing;
	bool may_tail_call;
};

/* Only targets have one, except when they are chosen by cgroup: then any task may become one. */
struct thread {
	/* The last switch, or 0 if it was not seen. */
	__u64 since_ns;
	/* The run queue's clock at the switch out, or 0. */
	__u64 queue_clock_ns;
	__u64 last_run_ns;
	/* Since it last blocked: its time on a CPU up to the last switch, and if that is not 0, when that began. */
	__u64 awake_ran_ns;
	__u64 awake_ns;
	__u64 wake_ns;
	__u64 run_delay_ns;
	__u8 state;
	bool is_left_out;
	bool is_in_target_cgroup;
	bool has_waker;
	/* How many of its short waits have been charged in this window. */
	__u32 sampled_waits;
	struct sampler waits;
	__u64 waits_window_ns;
	struct css_set *checked_cgroups;
	__u32 targets_version;
	__u64 blocked_charge_ns;
	__u64 serial;
	__u64 ran_ns;
	__u64 ran_at_cut_ns;
	/* The cut at which the thread was last listed, and the wait it was in. */
	__u64 listed_cut_ns;
	__u64 listed_wait_ns;
	__u32 announced_exec;
	__u32 pid;
	__u32 tid;
	/* How long its cgroups had been throttled, at its last charged wait. */
	__u64 throttled_ns;
	/* One more than its CPU clock when it became a target, or 0. */
	__u64 cpu_clock_start;
	/* The last cut for which that clock has been reported. */
	__u64 cpu_clock_cut_ns;
	/* How many walks of its runtime's frames in a row were slow, and when on its CPU clock the next may begin. */
	__u32 slow_walks;
	__u64 next_walk_ns;

	__u8 lock_type;
	__u64 lock_address;
	__u64 lock_since_ns;
	struct sampler lock_waits;

	struct fault fault;
	struct sampler faults;

	struct allocator_call allocator_call;
	struct sampler allocations;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/* PIDs, TIDs or cgroup IDs, as settings.selection says. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TARGETS);
	__type(key, __u64);
	__type(value, __u8);
} targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WINDOW_SLOTS);
	__type(key, __u32);
	__type(value, struct tally);
} tallies SEC(".maps");

struct processor {
	struct wait resumed;
	/* How many of our programs are sending on this CPU. */
	__u64 senders;
	__u64 copy_second;
	__u64 copied_bytes;
	__u64 per_cpu_offset;
	__u64 burst_start_ns;
	__u64 burst_stacks;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct processor);
} processors SEC(".maps");

struct window {
	__u64 start_ns;
	__u32 slot;
};

static __always_inline struct window window_at(__u64 now_ns)
{
	__u64 next_cut = READ_ONCE(controls.next_cut);

	if (now_ns >= (next_cut & ~1ull))
		return (struct window){ next_cut & ~1ull, next_cut & 1 };
	return (struct window){ READ_ONCE(controls.last_cut_ns), !(next_cut & 1) };
}

static __always_inline struct processor *this_processor(void)
{
	__u32 zero = 0;
	return bpf_map_lookup_elem(&processors, &zero);
}

static __always_inline struct tally *tally_of(__u32 slot)
{
	return bpf_map_lookup_elem(&tallies, &slot);
}

static __always_inline void tally_loss(__u32 slot, enum stack_source source, enum loss cause, __u64 weight)
{
	struct tally *tally = tally_of(slot);

	if (tally && source < SOURCE_WEIGHTED) {
		__sync_fetch_and_add(&tally->taken[source], weight);
		__sync_fetch_and_add(&tally->lost[source][cause], weight);
	}
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
	return hash ^ hash >> 29;
}

/* Differences of whole microseconds, so that consecutive spans add up without rounding error. */
static __always_inline __u64 microseconds_between(__u64 from_ns, __u64 to_ns)
{
	return to_ns > from_ns ? to_ns / NS_PER_US - from_ns / NS_PER_US : 0;
}

/* The reader is woken by fill level, not for each record. */
static __always_inline __u64 ring_flags(bool is_urgent)
{
	if (is_urgent)
		controls.urgent_count++;
	if (is_urgent || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 8)
		return BPF_RB_FORCE_WAKEUP;
	return BPF_RB_NO_WAKEUP;
}
