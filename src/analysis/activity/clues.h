/* What the well-known frames in the stack of a wait say about it. */
#pragma once

#include "analysis/activity/site.h"
#include "profile/labels.h"

enum clue {
	/* A runtime or a common pool waits for work here, and for nothing else. */
	CLUE_IDLE = 1 << 0,
	/* A call that waits for a result, or for room in a queue. */
	CLUE_RESULT = 1 << 1,
	/* A join or a barrier. */
	CLUE_JOIN = 1 << 2,
	/* A sleep, even if it is built on a condition variable. */
	CLUE_SLEEP = 1 << 3,
	CLUE_LOCK = 1 << 4,
	CLUE_ACCEPT = 1 << 5,
	/* Writing or connecting. */
	CLUE_SEND = 1 << 6,
	/* poll, select or epoll. */
	CLUE_POLL = 1 << 7,
	CLUE_EPOLL = 1 << 8,
	CLUE_FUTEX = 1 << 9,
	/* The stack lacks its root, its interpreted frames, or all of user space. */
	CLUE_PARTIAL = 1 << 10,
	CLUE_KERNEL_THREAD = 1 << 11,
	CLUE_LOST = 1 << 12,
	/* A call that runs a child to its end, and meanwhile polls for its output. */
	CLUE_RUNS_CHILD = 1 << 13,
	/* The thread gave its CPU away, as a loop that spins does. */
	CLUE_YIELD = 1 << 14,
};

struct clues {
	/* Of enum clue. */
	unsigned found;
	/* For profiles that do not record it. */
	enum wait_reason reason;
	/* As stack_state(). */
	const char *state;
};

/* The marker that ends the stack, as the `state` label spells it; NULL if there is none. */
const char *stack_state(const struct profile *profile, struct stack stack);

/* Keeps what each frame of a profile says. */
struct clue_reader {
	struct sites *sites;
	ARRAY(struct frame_clues) frames;
};

void clue_reader_release_cleanup(struct clue_reader *reader);
int clues_read(struct clue_reader *reader, struct stack stack, struct clues *ret);
