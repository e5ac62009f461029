/* The records between the feed and the accounts. Each is resolved on its process's lane, in whatever order the lanes
 * get to them, and all are then charged in the order in which the kernel sent them. */
#pragma once

#include "account/accounts.h"
#include "kernel/feed_batch.h"
#include "pipeline/lanes.h"
#include "resolve/resolver.h"
#include "resolve/stack_parts.h"

/* Memory that records lie in. It is freed when the last of them is done with. */
struct record_buffer {
	struct record_queue *queue;
	struct feed_batch batch;
	/* What it counts for against the queue's bound. */
	size_t held_bytes;
	unsigned references;
};

struct record_queue {
	/* Set by the owner, who zeroes the rest. */
	struct resolver *resolver;
	struct accounts *accounts;
	struct lanes *lanes;
	size_t max_bytes;
	/* A window that is being closed, and takes no more records; or NULL. */
	const struct window_weights *sealed;

	struct queued_record *first;
	struct queued_record *last;
	/* The oldest that the unwinders have not been given, or NULL. */
	struct queued_record *first_unoffered;
	size_t unresolved;
	/* Since the start. */
	uint64_t added;
	uint64_t charged;
	uint64_t given_up;

	size_t held_bytes;
	struct stack_parts stack_parts;
	/* An emptied batch, kept for the feed to fill again. */
	struct feed_batch spare;
};

/* Call it after lanes_free(). */
void record_queue_release(struct record_queue *queue);

/* An empty buffer with one reference, or NULL. */
struct record_buffer *record_buffer_new(struct record_queue *queue);
/* Counts the batch that has been put in it. */
void record_buffer_count(struct record_buffer *buffer);
/* Takes memory that is not the feed's, and does not count against the bound. NULL, and it is not taken, on failure. */
struct record_buffer *record_buffer_adopt(struct record_queue *queue, void *bytes);
void record_buffer_unref(struct record_buffer *buffer);

/* A record of a stack, of a part of one, or of a block of memory, which lies in the buffer. */
void record_queue_add(struct record_queue *queue, struct record_buffer *buffer, const void *record);

/* If many records are waiting, has the next of them unwound side by side, so that their own jobs have less to do. */
struct unwinders;
void record_queue_unwind_early(struct record_queue *queue, struct unwinders *unwinders);

/* Charges the records that are resolved, up to the first that is not. */
void record_queue_charge(struct record_queue *queue);

bool record_queue_is_full(const struct record_queue *queue);

/* If one process is what keeps the queue full, gives up its user stacks and returns true. */
bool record_queue_unblock(struct record_queue *queue);
