/* The thread that drains the kernel, and the bounded queue that it fills. It never touches a target or a disk.
 * When the queue is full the ring is left to fill, and the BPF programs account for what they cannot send. */
#pragma once

#include <stddef.h>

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

/* The rest is for the one thread that consumes. */
struct feed_item {
	/* One of these is set. A record is valid until the next call of feed_next(). */
	const void *record;
	void *message;
};

/* Waits until something is queued or a process has changed, for at most timeout_ns. */
void feed_wait(struct feed *feed, uint64_t timeout_ns);

/* Moves what is queued to the consumer's side, if it has finished the last batch. Returns whether it has any to read.
 */
bool feed_take_batch(struct feed *feed);

bool feed_is_batch_done(const struct feed *feed);

/* False at the end of the batch. Unless `with_messages`, also at a message, which stays where it is. */
bool feed_next(struct feed *feed, bool with_messages, struct feed_item *ret);
