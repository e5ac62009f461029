/* Takes batches from the feed, and hands each record and message to whoever deals with it. It never blocks. */
#pragma once

#include "kernel/feed.h"
#include "pipeline/closing.h"
#include "pipeline/process_jobs.h"
#include "pipeline/target_set.h"

/* What the main thread posts to the feed, behind the records that were sent before it. The intake frees it. */
struct message {
	/* Threads whose processes are to be read. */
	struct found_thread *threads;
	size_t thread_count;
	bool closes_window;
	struct close_request close;
};

struct intake {
	/* Set by the owner, who zeroes the rest. */
	struct feed *feed;
	struct record_queue *queue;
	struct closer *closer;
	struct target_set *targets;
	const struct process_jobs *jobs;

	/* The batch in hand, or NULL; and where its next item is. */
	struct record_buffer *buffer;
	size_t position;
	/* When a task last joined a target cgroup; 0 if its threads have been found since. */
	uint64_t joined_ns;
};

void intake_release(struct intake *intake);

/* Takes in what the feed has queued, unless the record queue is full. */
void intake_take(struct intake *intake);

/* Takes in all that the kernel has sent up to now. False if it could not get that far: memory is short, or the close of
 * a window is in the way, as one is being closed already. */
bool intake_take_all(struct intake *intake);
