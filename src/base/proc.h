/* A task's `stat`, `statm` and `status` files under /proc. The paths are as for openat(). Errors are negative errnos.
 */
#pragma once

#include <fcntl.h>
#include <stdint.h>

#include "base/cleanup.h"

struct proc_stat {
	/* As ps shows it: R, S, D, T, t, Z and so on. */
	char state;
	uint32_t parent_pid;
	/* Since boot. */
	uint64_t start_ns;
};

struct proc_status {
	char state;
	/* The process of which the task is a thread: as we know it, and as it knows itself in its own PID namespace. */
	uint32_t pid;
	uint32_t inner_pid;
	/* The user as whom it makes files. */
	uint32_t file_uid;
	/* Bit N - 1 is set if it has a handler for signal N. */
	uint64_t caught_signals;
};

int proc_read_stat(struct proc_stat *ret, int directory_fd, const char *path_format, ...) PRINTF(3);
int proc_read_status(struct proc_status *ret, int directory_fd, const char *path_format, ...) PRINTF(3);

/* 0 if it cannot be read. */
uint64_t proc_resident_bytes(uint32_t pid);
