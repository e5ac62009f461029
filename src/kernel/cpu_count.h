/* The scheduler's count of the targets' CPU time. For the main thread. */
#pragma once

#include "abi/cpu_count.h"
#include "kernel/programs.h"

struct cpu_reading {
	struct cpu_count count;
	/* How many of the threads were runnable. */
	uint64_t moving_threads;
	/* When the counting ended; 0 if it failed, or the CPU is not sampled. */
	uint64_t time_ns;
};

struct cpu_reading cpu_count_read(struct programs *programs);
