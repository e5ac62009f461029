/* Anything that touches a target can block for good: its mmap lock may be held, and its files may be on a FUSE mount
 * that never answers. So it runs on a worker thread, and the caller waits only until a deadline. Callers hold the turn,
 * and give it up while they wait. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/turn.h"

struct target_io;

/* The turn may be NULL. */
int target_io_new(struct turn *turn, struct target_io **ret);
/* Workers that are stuck are left behind. */
void target_io_free(struct target_io *io);
DEFINE_CLEANUP(struct target_io *, target_io_free)

struct turn *target_io_turn(const struct target_io *io);

struct target_job {
	/* What it may block on; 0 for nothing. While a job is stuck, others on the same process or file fail at once.
	 * So do all on the same device, once a few are stuck there. */
	uint32_t pid;
	uint64_t inode;
	uint64_t device;
	/* How long it may be blocked; 0 for the usual 150 ms. */
	uint64_t patience_ns;
	/* It may outlive the call, so it must touch nothing but `data`, which is on the heap. */
	int (*run)(void *data);
	void (*abandon)(void *data);
	void *data;
};

/* Returns what run() did. -ETIMEDOUT means that `data` is no longer the caller's: abandon() frees it. */
int target_io_run(struct target_io *io, const struct target_job *job);

/* Starts the job, and does not wait for it. abandon() frees `data`, also if the job could not be started. */
void target_io_start(struct target_io *io, const struct target_job *job);

/* Has a descriptor of a target's file closed soon. It does not wait. */
void target_io_close(struct target_io *io, int fd);

/* How many jobs have been given up. */
uint64_t target_io_timeouts(const struct target_io *io);
