/* Where the time went and why: sums of a time_use, as ranked findings. */
#pragma once

#include "analysis/activity/site.h"
#include "analysis/time_use.h"

/* Time that one program spent at one site, for one reason. Texts are "" where there is none. */
struct finding {
	enum activity activity;
	enum wait_reason reason;
	const char *service;
	const char *process;
	const char *object;
	/* Above 1, `object` is only the one that took longest. */
	size_t object_count;
	struct time_sum sum;
	/* These are of the heaviest stack. */
	struct stack stack;
	size_t site;
	size_t call;
	/* A frame that says more of the wait than its site does: the native library that a script called, or a caller
	 * such as LockAcquire. */
	size_t context;
	/* It waits for a child whose own running and stalled time is among the findings. */
	bool is_explained_by_child;
	enum evidence evidence;
	bool is_goroutine;
	/* The stack of the wakers kind that ended most of it, from after the "--", and its weight. Or no frames. */
	struct stack waker;
	uint64_t waker_us;
};

/* Whether such a wait strikes wherever the thread happens to be. Its site then does not divide findings. */
bool finding_strikes_anywhere(enum wait_reason reason);

typedef ARRAY(struct finding) findings;

struct service_time {
	const char *service;
	uint64_t us[ACTIVITY_COUNT];
	/* The reason of most of its stalled time. */
	enum wait_reason reason;
};

struct explanation {
	const struct time_use *use;
	struct sites sites;
	uint64_t us[ACTIVITY_COUNT];
	/* Running and stalled time; and idle time. Both heaviest first. */
	findings busy;
	findings idle;
	/* Busiest first. */
	ARRAY(struct service_time) services;
	/* Shares of the running and stalled time, 0 to 1. */
	double truncated_share;
	double unnamed_share;
	/* Stalled time whose verdict is only a doubt. */
	uint64_t doubtful_us;
	/* The time in which threads waited for a runtime that has waits of its own, which are not seen. */
	uint64_t goroutine_us;
	uint64_t event_loop_us;
};

/* The time_use must outlive it. Release it in any case. */
int explanation_make(struct explanation *explanation, const struct time_use *use);
void explanation_release_cleanup(struct explanation *explanation);

/* NULL if the index is past the end of the stack. */
const char *explanation_frame_name(const struct explanation *explanation, struct stack stack, size_t index);

/* The site of a finding's waker; NULL if there is none. */
const char *explanation_waker_site(struct explanation *explanation, const struct finding *finding);
