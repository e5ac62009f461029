/* Sums how threads spent their time, over any number of windows. It keeps only what an explanation needs. */
#pragma once

#include "analysis/activity/verdict.h"
#include "base/table.h"
#include "profile/labels.h"
#include "profile/profile.h"

/* Texts are the time_use's own copies, so equal ones have one address; "" stands for none. */
struct time_key {
	/* The pod, container or unit, or else the process's name. */
	const char *service;
	const char *process;
	const char *object;
	/* In `stacks`. */
	uint32_t stack;
	uint8_t activity;
	uint8_t reason;
	uint8_t evidence;
	/* The stack goes on to the waker's, and the weight is also in a row without one. */
	bool has_waker;
	bool is_goroutine;
};

struct time_sum {
	uint64_t weight_us;
	uint64_t waits;
	uint64_t longest_us;
};

struct time_use {
	/* Holds frames and stacks, and no samples. */
	struct profile *stacks;
	struct intern texts;
	/* struct time_key to struct time_sum. */
	struct table rows;
	struct table threads;
	/* Of the profiles that were added. Its quality is by weight. */
	struct description description;
	uint64_t lost_us;
	/* What some window had. */
	bool has_running;
	bool has_waits;
	bool has_wakers;
	bool has_cpu_kind;
	bool has_goroutines;
	/* The kind in which the waits are, or else the running time. */
	enum kind kind;
};

int time_use_new(struct time_use **ret);
void time_use_free(struct time_use *use);
DEFINE_CLEANUP(struct time_use *, time_use_free)

/* Adds one window, whose profiles have been through activity_label() and are given as there. Time that is in several
 * of them counts once. -ENODATA if none measures time. */
int time_use_add(struct time_use *use, struct profile *const profiles[KIND_COUNT], const struct profile *running);

size_t time_use_bytes(const struct time_use *use);
