/* The scheduler's own count of the targets' CPU time, against which each window's samples are held. */
#pragma once

#include <linux/types.h>

/* These only grow, and the daemon reads differences. */
struct cpu_count {
	__u64 ran_ns;
	/* Time of threads that joined or left a target cgroup. Any part of it may have been sampled. */
	__u64 unsure_ns;
	/* Samples of time that ran_ns leaves out: the idle task, and a thread's last steps after it has exited. */
	__u64 uncounted_samples;
};
