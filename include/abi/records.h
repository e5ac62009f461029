/* What the BPF programs send to the daemon. Times are CLOCK_MONOTONIC; PIDs are those of the daemon's namespace. */
#pragma once

#include <linux/types.h>

#include "abi/details.h"
#include "abi/kinds.h"
#include "abi/other_stacks.h"

#define NAME_BYTES 16
#define PAGE_BYTES 4096
#define MAX_CHAIN_FRAMES 127
#define MAX_RUNTIME_BYTES 8192
#define LEAF_CODE_BYTES 64
#define MAX_CGROUP_PATH_BYTES 1024
#define KERNEL_SYMBOL_BYTES 640

/* A stack copy is the bytes in the record itself, continued by parts that are sent just before it. */
#define RED_ZONE_BYTES 128
#define STACK_PART_BYTES 16384
#define MAX_STACK_PARTS 32
#define MAX_LIVE_STACK_BYTES ((__u64)MAX_STACK_PARTS * STACK_PART_BYTES)

/* The start of the kernel's struct pt_regs, as words. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
enum {
	REGISTER_ARGUMENT_1 = 0,
	REGISTER_ARGUMENT_2 = 1,
	REGISTER_ARGUMENT_3 = 2,
	REGISTER_RESULT = 0,
	REGISTER_GOROUTINE = 28,
	REGISTER_SP = 31,
	REGISTER_IP = 32,
	REGISTER_MODE = 33,
	REGISTER_SYSCALL_ARGUMENT_1 = 34,
	REGISTER_SYSCALL = 35,
	REGISTER_WORDS = 36,
};
#else
enum {
	REGISTER_GOROUTINE = 1,
	REGISTER_RESULT = 10,
	REGISTER_ARGUMENT_3 = 12,
	REGISTER_ARGUMENT_2 = 13,
	REGISTER_ARGUMENT_1 = 14,
	REGISTER_SYSCALL_ARGUMENT_1 = 14,
	REGISTER_SYSCALL = 15,
	REGISTER_IP = 16,
	REGISTER_MODE = 17,
	REGISTER_SP = 19,
	REGISTER_WORDS = 21,
};
#endif

enum record_type {
	RECORD_STACK,
	RECORD_STACK_PART,
	RECORD_CGROUP,
	RECORD_JOINED,
	RECORD_BLOCK_MADE,
	RECORD_BLOCK_FREED,
	/* A block was given to realloc, and counts as freed. It is kept after all if that fails. */
	RECORD_BLOCK_RESIZING,
	RECORD_BLOCK_KEPT,
	RECORD_PROGRAM_STARTED,
	/* See events.h. */
	RECORD_EVENT,
};

/* Why a stack was taken. Those before SOURCE_WEIGHTED carry weight, which is accounted for by source. */
enum stack_source {
	KINDS(KINDS_SKIP, SOURCE_CONSTANT) SOURCE_WEIGHTED,
	/* The task that ended another's wait. */
	SOURCE_WAKER = SOURCE_WEIGHTED,
	/* A stack taken at switch-out, for a kernel with no resume hook. */
	SOURCE_PARKED,
	/* A thread as it was at a window's end, and at its own. */
	SOURCE_LISTED,
	SOURCE_EXITED,
};

enum thread_state {
	STATE_ON_CPU,
	STATE_RUNNABLE,
	STATE_SLEEPING,
	STATE_UNINTERRUPTIBLE,
	STATE_STOPPED,
	STATE_COUNT,
};

enum lock_type {
	LOCK_NONE,
	LOCK_FUTEX,
	LOCK_FUTEX_BITSET,
	LOCK_FUTEX_PI,
	LOCK_SPIN,
	LOCK_MUTEX,
	LOCK_RWSEM,
	LOCK_RT_MUTEX,
	LOCK_MMAP,
	LOCK_SEMAPHORE,
};

enum {
	STACK_COPIED = 1 << 1,
	/* The copy ends at a guess, since the top of this stack is not known. */
	STACK_TOP_UNKNOWN = 1 << 2,
	/* The wait began in an earlier window. It has times and no weight: the daemon shares it out. */
	STACK_SPANS_CUT = 1 << 3,
	/* The stack is that of the thread's last SOURCE_PARKED record. */
	STACK_IS_PARKED = 1 << 4,
	STACK_HAS_WAKER = 1 << 5,
	/* A wait that the last listing showed, so that its stack is known already. */
	STACK_UNCHANGED = 1 << 6,
	STACK_HAS_CODE = 1 << 7,
	/* Made by the daemon from an entry of the counts map. */
	STACK_COUNTED = 1 << 0,
};

/* Whose stack it is, and what it waits for. */
struct origin {
	__u32 pid;
	__u32 tid;
	__u64 process_start_ns;
	__u64 cgroup_id;
	__u64 lock_address;
	__u32 exec_count;
	__u8 source;
	__u8 state;
	__u8 lock_type;
	__u8 has_user_stack;
	char thread_name[NAME_BYTES];
	char process_name[NAME_BYTES];
};

/* Followed by: kernel addresses, the user frame-pointer chain, the runtime's part, stack bytes,
 * and at the next multiple of eight bytes its details. */
struct stack_record {
	__u8 type;
	__u8 window_slot;
	__u8 kernel_frames;
	__u8 chain_frames;
	__u8 stack_parts;
	__u16 flags;
	/* The process's settings as BPF found them: whose walker ran (enum runtime_id), and enum process_need. */
	__u8 runtime;
	__u8 needs;
	__u16 runtime_bytes;
	__u32 stack_bytes;
	/* For SOURCE_WAKER, the thread that was woken. */
	__u32 woken_tid;
	/* For STACK_COUNTED: how many stacks the record stands for, from first_ns to time_ns. */
	__u32 samples;
	__u32 details_bytes;
	/* How much of the process's memory is executable and not writable. 0 if not known. */
	__u32 code_pages;
	struct origin origin;
	__u64 first_ns;
	__u64 time_ns;
	__u64 window_start_ns;
	/* In the source's unit. A wait has microseconds blocked, and then runnable. */
	__u64 weight;
	__u64 runnable_weight;
	/* What those two weights stand for. */
	struct wait_figures blocked;
	struct wait_figures runnable;
	/* When a wait began, and when it was woken (0 if not yet). */
	__u64 wait_start_ns;
	__u64 wake_ns;
	/* The thread's time on a CPU: until the last cut, and in all. Its serial lasts through exec, unlike its TID. */
	__u64 thread_serial;
	__u64 ran_at_cut_ns;
	__u64 ran_ns;
	/* Keys that, once in the map of proofs, let this leaf and these callers be counted in the kernel. */
	__u64 leaf_proof;
	__u64 callers_proof;
	__u64 stack_address;
	/* For SOURCE_LISTED, whose stack the daemon reads itself: how far above the stack pointer it may end. */
	__u64 live_stack_bytes;
	__u64 thread_pointer;
	/* The top of the stack that the thread was started on, if it is on another one now. Else 0. */
	__u64 left_stack_top;
	__u64 other_stack_count;
	struct other_stack other_stacks[MAX_OTHER_STACKS];
	__u64 registers[REGISTER_WORDS];
	/* With STACK_HAS_CODE: the next instructions, since a JIT's are in no file. */
	__u8 code[LEAF_CODE_BYTES];
};

struct stack_part_record {
	__u8 type;
	__u8 index;
	__u16 unused;
	__u32 tid;
	__u64 time_ns;
	__u8 bytes[STACK_PART_BYTES];
};

struct cgroup_record {
	__u8 type;
	__u8 unused[7];
	__u64 id;
	char path[MAX_CGROUP_PATH_BYTES];
};

/* A task was moved into a target cgroup. */
struct joined_record {
	__u8 type;
	__u8 unused[7];
	__u64 time_ns;
};

struct block_id {
	__u64 address;
	__u64 pid;
};

/* For --alloc. A block that is made is the result of the thread's last SOURCE_ALLOC record. */
struct block_record {
	__u8 type;
	__u8 unused[3];
	__u32 tid;
	struct block_id block;
	__u64 window_start_ns;
};

struct found_thread {
	__u32 pid;
	__u32 tid;
	__u64 cgroup_id;
	char process_name[NAME_BYTES];
};

struct unmoved_thread {
	__u64 tid;
	__u64 wait_start_ns;
};

#define NO_STACK (-1)

struct count_key {
	struct origin origin;
	__u32 unix_second;
	__s32 kernel_stack_id;
	__s32 user_stack_id;
	__u32 unused;
	/* A key in the map of counted details, or 0. */
	__u64 details_hash;
};

struct count {
	__u64 weight;
	__u64 runnable_weight;
	__u64 first_ns;
	__u64 last_ns;
	__u64 samples;
	struct wait_figures blocked;
	struct wait_figures runnable;
};

enum loss {
	LOSS_RING_FULL,
	LOSS_HOOK_MISSED,
	LOSS_CAUSES,
};

/* One for each CPU and window slot. The daemon reads differences, so they are never reset. */
struct tally {
	__u64 taken[SOURCE_WEIGHTED];
	__u64 lost[SOURCE_WEIGHTED][LOSS_CAUSES];
	__u64 stacks[SOURCE_WEIGHTED];
	/* What they count for beyond that, in the budget of stacks: see struct process_config. */
	__u64 extra_stacks[SOURCE_WEIGHTED];
	__u64 unreported_resumes;
	__u64 untracked_threads;
	__u64 unreported_events;
	/* Hits of the probes; kept in slot 0 whatever the window, to spare a reading of the clock. */
	__u64 allocator_probes;
	__u64 unreported_frees;
	__u64 unseen_returns;
};

#define TALLY_WORDS (sizeof(struct tally) / sizeof(__u64))
