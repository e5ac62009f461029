/* The thread that drains the kernel, and the bounded queue that it fills. It never touches a target or a disk.
 * When the queue is full the ring is left to fill, and the BPF programs account for what they cannot send. */
#pragma once

#include <stddef.h>

#include "kernel/feed_batch.h"
#include "kernel/programs.h"
#include "kernel/sideband.h"

struct feed;

/* `is_prompt` if more is to be read from a process soon after each of its samples. */
int feed_new(struct programs *programs, size_t max_queued_bytes, bool is_prompt, struct feed **ret,
	     struct problem *problem);
void feed_free(struct feed *feed);
DEFINE_CLEANUP(struct feed *, feed_free)

struct sideband *feed_sideband(struct feed *feed);

/* Queues all that is in the ring now, even past the bound. Without memory it queues a part, and fails. */
int feed_flush(struct feed *feed);

/* Queues a pointer, behind every record that the kernel has sent so far; or fails likewise. */
int feed_post(struct feed *feed, void *message);

/* Waits until something is queued, a process has changed or feed_wake() is called, for at most timeout_ns. */
void feed_wait(struct feed *feed, uint64_t timeout_ns);
void feed_wake(struct feed *feed);

/* Whether the queue is half way to the point at which the ring is left to fill. */
bool feed_is_pressed(struct feed *feed);

/* Moves all that is queued into `batch`, which must be empty. Returns whether that or any process has news. */
bool feed_take(struct feed *feed, struct feed_batch *batch);
