/* Judges the waits whose reason leaves it open, by the shape of the call tree.
 *
 *     worker                   the loop: the deepest frame that holds all the waits
 *     |- next_job              no work in this branch, so the thread is idle here
 *     |  `- pthread_cond_wait
 *     `- handle                this branch has CPU time and other waits, so the thread is stalled here
 *        |- parse
 *        `- get_connection
 *           `- pthread_cond_wait
 *
 * Threads that wait in the same place, by the same path, run the same loop. They are judged together, as a pool, so
 * that a thread with few samples gains from the others. Names of threads decide no pool: unlike threads share them. */
#pragma once

#include "analysis/activity/call_tree.h"
#include "analysis/activity/clues.h"
#include "analysis/activity/verdict.h"

struct thread {
	uint64_t process;
	/* Leads, through other threads, to the one that stands for the pool. */
	uint32_t peer;
	/* Whether it did anything but wait in one place, which is then `wait`. */
	bool has_moved;
	bool has_wait;
	uint32_t wait;
	uint64_t waited_ns;
};

/* A place in which threads wait, perhaps for work. */
struct wait {
	struct path path;
	/* Of enum clue. */
	unsigned clues;
	enum wait_reason reason;
	/* Whether it waited for clients, and whether for a peer that the program called. */
	bool listens;
	bool reads_requests;
	bool reads_replies;
	uint64_t count;
	double waited_ns;
	/* Any one of the threads that waited here. */
	uint32_t thread;
	bool has_sleeper;
	enum evidence verdict;
};

/* What one thread did in one node, other than the waits above. */
struct visit {
	uint32_t thread;
	uint32_t node;
	/* In CPU samples at the default rate. */
	float user_work;
	float kernel_work;
	/* It waited for a disk or a peer. */
	bool has_stalled;
	uint32_t last_second;
};

/* Code that was seen to run only when there is work, in this window or an earlier one. */
struct work_memory {
	/* The hash of a process and a node, to the number of the window that last saw it. */
	struct table nodes;
	uint32_t window;
};

struct shape {
	struct call_tree tree;
	ARRAY(struct thread) threads;
	ARRAY(struct wait) waits;
	ARRAY(struct visit) visits;
	uint64_t start_ns;
	uint64_t duration_ns;
};

void shape_join_threads(struct shape *shape, uint32_t one, uint32_t other);

/* Gives every wait its verdict, and adds to the memory. */
int shape_judge(struct shape *shape, struct work_memory *memory);
