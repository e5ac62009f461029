/* The threads that do the pipeline's work, and the queues from which they take it. Each process has a lane of its own:
 * its jobs run in order and one at a time, and the lanes take turns. So a process whose jobs are slow or blocked holds
 * up only its own. Every call but lanes_join() needs the turn (base/turn.h). */
#pragma once

#include <stddef.h>

#include "base/turn.h"

enum lane_type {
	/* Numbered by PID. */
	LANE_PROCESS,
	/* Naming the code of one file; numbered by the module's ID. */
	LANE_MODULE,
	/* One of each of these. */
	LANE_CHORES,
	LANE_ALLOCATORS,
	LANE_EXPORT,
};

struct lane_key {
	uint64_t type;
	uint64_t number;
};

struct job;

struct job_type {
	/* It may block. */
	void (*run)(struct job *job);
	/* For a job that a window waits for, and else NULL. Called in place of run(), or while run() is blocked: it
	 * makes do without the job's result. */
	void (*give_up)(struct job *job);
	/* Called last, whatever happened. */
	void (*finish)(struct job *job);
};

/* The first member of its owner's struct, which sets `type` and zeroes the rest. */
struct job {
	const struct job_type *type;
	struct job *next;
	uint64_t serial;
	uint64_t added_ns;
	bool is_given_up;
};

struct lanes_hooks {
	/* Does what is due and never blocks. Returns how long it may be until the next call. */
	uint64_t (*step)(void *context);
	/* Waits for news, without the turn. One thread at a time does. */
	void (*wait)(uint64_t timeout_ns, void *context);
	void *context;
};

struct lanes;

int lanes_new(struct turn *turn, const struct lanes_hooks *hooks, struct lanes **ret);
int lanes_start(struct lanes *lanes);

/* The threads end after their present job. */
void lanes_ask_to_stop(struct lanes *lanes);
/* Waits for them, without the turn. */
void lanes_join(struct lanes *lanes);
/* Jobs that never ran are given up. */
void lanes_free(struct lanes *lanes);

/* A job that cannot be queued is given up and finished at once. */
void lanes_add(struct lanes *lanes, struct lane_key key, struct job *job);

/* How many jobs the lane has, the running one included; and whether one is running, and so blocked. */
size_t lanes_length(const struct lanes *lanes, struct lane_key key);
bool lanes_is_blocked(const struct lanes *lanes, struct lane_key key);

/* That of the job added last. */
uint64_t lanes_serial(const struct lanes *lanes);

/* When the oldest unfinished job was added; UINT64_MAX if there is none. What it may be using must not be freed. */
uint64_t lanes_oldest_ns(const struct lanes *lanes);

/* These give up the jobs that can be, and return how many: in one lane; or in all, up to a serial. The second also bars
 * the lanes that had any, so that their further jobs are given up as they come, until lanes_lift_bars(). */
size_t lanes_give_up_lane(struct lanes *lanes, struct lane_key key);
size_t lanes_give_up_until(struct lanes *lanes, uint64_t serial);
void lanes_lift_bars(struct lanes *lanes);
