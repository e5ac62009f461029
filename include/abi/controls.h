/* What the daemon tells the BPF programs. */
#pragma once

#include <linux/types.h>

#include "abi/records.h"

#define WINDOW_SLOTS 2
#define MAX_TARGETS 4096
/* A wait may be said to have ended this much before its switch. */
#define MAX_SWITCH_LAG_NS 500000
#define MAX_STEP 1000000000ull

enum selection_mode {
	SELECT_ALL,
	SELECT_PROCESSES,
	SELECT_THREADS,
	SELECT_CGROUPS,
	SELECT_DESCENDANTS,
};

/* A program that can interrupt another needs scratch space of its own. Only those up to the last in use exist. */
enum scratch_slot {
	SCRATCH_LIST,
	KINDS(KINDS_SKIP, SCRATCH_CONSTANT) SCRATCH_WAKER,
	SCRATCH_SLOTS,
};

/* Fixed at load, so that the verifier prunes what is switched off. */
struct settings {
	__u64 min_wait_ns;
	__u64 max_wait_ns;
	__u64 ring_bytes;
	__u64 copy_bytes_per_second;
	/* 0 in the initial namespace, where no translation is needed. */
	__u32 pid_namespace;
	__u32 page_bytes;
	/* Bit N selects enum thread_state N. */
	__u32 states;
	/* Waits that began on other CPUs are left out; -1 for none. */
	__s32 only_cpu;
	/* Bit N allows the program that owns enum scratch_slot N to read user memory. */
	__u32 copy_slots;
	/* Bit N allows the walker of enum runtime_id N. */
	__u32 walkers;
	/* Likewise to read the command line. */
	__u32 cmdline_slots;
	/* With SELECT_PROCESSES: whether their descendants are targets too. The daemon itself never is one of those. */
	__u32 own_pid;
	__u8 children;
	__u8 selection;
	__u8 user_threads;
	__u8 kernel_threads;
	__u8 include_idle;
	__u8 user_stacks;
	__u8 kernel_stacks;
	__u8 count_proven;
	__u8 has_resume_hook;
	__u8 has_waking_hook;
	__u8 has_queue_clock;
	__u8 on_cpu_time;
	/* Report each thread's own CPU clock. Unlike on_cpu_time, that is not exact at a cut, and costs nothing at a
	 * switch. */
	__u8 cpu_clocks;
	__u8 wakers;
	__u8 locks;
	/* Nothing but lock waits is wanted from the scheduler. */
	__u8 locks_only;
	__u8 allocations;
	__u8 live_allocations;
	/* Keep the times of what is counted; and with waits, also report runs, births and exits. */
	__u8 events;
	__u8 thread_events;
};

/* Changed while the programs run. */
struct controls {
	/* When recording began; 0 before that. */
	__u64 start_ns;
	/* Cuts are set ahead of time, so that windows end exactly however late the daemon wakes.
	 * The low bit of next_cut is the slot of the window that begins there. */
	__u64 last_cut_ns;
	__u64 next_cut;
	/* From when the threads that find_threads comes upon count. Switches are stamped once it is set. */
	__u64 found_since_ns;
	__s64 wall_offset_ns;
	/* What one stack stands for, in the source's unit (nanoseconds for waits); 1 in N for SOURCE_CPU and EVENT. */
	__u64 step[SOURCE_WEIGHTED];
	/* More stacks than this on one CPU in a tenth of a second double the step at once. */
	__u64 burst_stacks;
	/* When a CPU last took a step on its way in or out. */
	__u64 hotplug_ns;
	/* Changes with the set of target cgroups. */
	__u32 targets_version;
	__u32 command_pid;
	/* Set by BPF when a target has a child that is no target. */
	__u32 has_children_left_out;
	/* find_threads leaves here the PID of some target that is not exiting. */
	__u32 living_pid;
	/* Changes with each record that could not wait, such as a program's first stack. */
	__u32 urgent_count;
	__u32 unused;
};
