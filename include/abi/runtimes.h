/* The one table of language runtimes, and what the daemon tells BPF about a process. */
#pragma once

#include <linux/types.h>

/* A line for each folder of src/runtime, which lists the parts that it has:
 *
 *     DAEMON   NAME_runtime, a struct runtime_ops (runtime/runtime.h)
 *     WALKER   NAME_walk() in walker.bpf.h, which adds to a record in the kernel (core/runtimes.h)
 *
 * They work on a stack in this order. Perf maps are last, because they name whatever JIT code is left. */
/* clang-format off */
#define RUNTIMES(DAEMON, WALKER) \
	DAEMON(PYTHON, python) WALKER(PYTHON, python) \
	DAEMON(V8, v8) WALKER(V8, v8) \
	DAEMON(HOTSPOT, hotspot) WALKER(HOTSPOT, hotspot) \
	DAEMON(PHP, php) WALKER(PHP, php) \
	DAEMON(RUBY, ruby) WALKER(RUBY, ruby) \
	DAEMON(PERL, perl) WALKER(PERL, perl) \
	DAEMON(ERLANG, erlang) WALKER(ERLANG, erlang) \
	DAEMON(GO, go) \
	DAEMON(DOTNET, dotnet) WALKER(DOTNET, dotnet) \
	DAEMON(JITDUMP, jitdump) \
	DAEMON(PERF_MAP, perf_map)
/* clang-format on */

#define RUNTIMES_SKIP(ID, name)
#define RUNTIMES_IN_DAEMON(EACH) RUNTIMES(EACH, RUNTIMES_SKIP)
#define RUNTIMES_WITH_WALKER(EACH) RUNTIMES(RUNTIMES_SKIP, EACH)

#define RUNTIME_CONSTANT(ID, name) RUNTIME_##ID,

enum runtime_id {
	RUNTIME_NONE,
	RUNTIMES_IN_DAEMON(RUNTIME_CONSTANT) RUNTIME_COUNT,
};

/* The most that a walker may add to a record, and the room for its state and its settings. */
#define RUNTIME_MAX_RECORD_BYTES 20480
#define RUNTIME_WALK_BYTES 1536
#define RUNTIME_DATA_BYTES 128

enum process_need {
	/* Unwinds have run past the copy: send more of the stack. */
	NEEDS_MORE_STACK = 1 << 0,
	/* A runtime has switched to another stack, and only the frame-pointer chain leads back. */
	NEEDS_CHAIN = 1 << 1,
	/* Callers have been on another stack: see abi/other_stacks.h. */
	NEEDS_OTHER_STACKS = 1 << 2,
};

/* One process's settings. The map that holds them may evict any, so each record says which it was taken with. */
struct process_config {
	/* Left 0 by the daemon. BPF sets it at the first use, and so notices an exec or a reused PID. */
	__u64 address_space;
	/* 0, or an address in the runtime's file. Then the data depends on that file alone, and has addresses as
	 * distances from here. BPF then uses it for forks too, and if the file is the program, for later runs. */
	__u64 base;
	/* Whose walker to run. */
	__u8 runtime;
	__u8 needs;
	/* One of its stacks costs as much as this many more native ones. */
	__u8 extra_stacks;
	__u8 unused[5];
	__u64 data[RUNTIME_DATA_BYTES / sizeof(__u64)];
};
