/* The steps by which the oldest open window is finished. Each step starts some jobs and waits for them, while the
 * records of the next window go on being resolved and charged. If a process makes the window late, its jobs are given
 * up: its stacks are marked, and the window says so. */
#pragma once

#include "pipeline/polls.h"
#include "pipeline/record_queue.h"
#include "pipeline/window_export.h"

/* In the order in which they are passed through. */
enum closing_state {
	CLOSING_NONE,
	/* Waiting until all that was sent before the cut, and all that the kernel counted, has been charged. */
	CLOSING_RECORDS,
	/* Reading the stacks of the threads that were asleep at the cut. */
	CLOSING_SLEEPERS,
	/* Charging what was sent meanwhile, which shows which of those threads had woken before they were read. */
	CLOSING_RESUMES,
	/* The window takes no more weight. Naming its places. */
	CLOSING_NAMES,
	/* Making its profiles, without the turn. */
	CLOSING_EXPORT,
};

struct close_request {
	struct map_dump dump;
	/* NULL for a window that is thrown away. */
	struct metadata *metadata;
	/* The turn's spent_ns at the cut. */
	uint64_t spent_ns;
};

struct closer {
	/* Set by the owner, who zeroes the rest. */
	struct turn *turn;
	struct record_queue *queue;
	struct window_exporter *exporter;
	struct polls *polls;
	/* Queues every record up to now. False if it could not get that far. */
	bool (*take_in_all)(void *context);
	void *context;

	/* See pipeline_take_time(). Any thread may set it. */
	atomic_bool is_unhurried;

	enum closing_state state;
	struct close_request request;
	struct record_buffer *dump_buffer;
	struct window_weights *weights;

	/* What the present state waits for: so many records charged, and no job open. */
	uint64_t awaited_records;
	size_t open_jobs;
	/* As they stood when it began. */
	uint64_t last_job_serial;
	uint64_t state_start_ns;
	uint64_t state_spent_ns;

	bool has_seen_all_resumes;
	uint64_t unreported_resumes;
};

/* Takes what the request holds. The state must be CLOSING_NONE. Without memory it does nothing, and returns false. */
bool closing_begin(struct closer *closer, const struct close_request *request);

/* Goes as far as it can without waiting. Returns whether the window has now been delivered. */
bool closing_advance(struct closer *closer);
