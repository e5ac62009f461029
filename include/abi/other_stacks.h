/* The stacks that BPF copies besides the one that a thread is on. docs/unwinding.md describes them. */
#pragma once

#include <linux/types.h>

#define MAX_OTHER_STACKS 3
#define MAX_WANTED_RANGES 32

/* A copy in a record. Its bytes are among the record's stack parts, `offset` bytes after the first stack begins. */
struct other_stack {
	__u64 address;
	__u32 offset;
	__u32 size;
};

struct wanted_range {
	__u64 address;
	__u32 size;
	__u32 tid; /* 0 if the entry is free */
};

/* Where a process's callers have been found before. */
struct wanted_stacks {
	__u64 process_start_ns;
	__u32 exec_count;
	/* For any thread that has left the stack that it was started on: how much of the top of that to copy. */
	__u32 own_stack_bytes;
	struct wanted_range ranges[MAX_WANTED_RANGES];
};
