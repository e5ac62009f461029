/* Anything that touches a target can block for good: its mmap lock may be held, and its files may be on a FUSE mount
 * that never answers. So it runs on a worker, and the caller waits only until a deadline. One thread makes all calls.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"

struct target_io;

int target_io_new(struct target_io **ret);

/* Workers that are stuck are left behind. */
void target_io_free(struct target_io *io);
DEFINE_CLEANUP(struct target_io *, target_io_free)

struct target_job {
	/* What it may block on; 0 for nothing. While a job is stuck, others on the same process or inode fail at once.
	 */
	uint32_t pid;
	uint64_t inode;
	/* It may outlive the call, so it must touch nothing but `data`, which is on the heap. */
	int (*run)(void *data);
	void (*abandon)(void *data);
	void *data;
};

/* Returns what run() did. -ETIMEDOUT means that `data` is no longer the caller's: abandon() frees it. */
int target_io_run(struct target_io *io, const struct target_job *job);

/* Closes a descriptor of a target's file. */
void target_io_close(struct target_io *io, int fd);

uint64_t target_io_timeouts(const struct target_io *io);
