/* One set of options being carried out: the programs, the threads behind them, and the clock of windows.
 * The main thread makes all calls. A reload makes a second recorder, which takes over at a cut. */
#pragma once

#include "export/cpu_check.h"
#include "pipeline/governor.h"

struct recorder {
	const struct options *options;
	struct plan plan;
	struct programs *programs;
	struct feed *feed;
	struct pipeline *pipeline;
	struct governor governor;

	/* Unix time less monotonic time. */
	int64_t wall_offset_ns;
	/* Monotonic. cut_ns is 0 while no cut is set. */
	uint64_t window_start_ns;
	uint64_t cut_ns;
	struct cpu_mark cpu_at_start;
	uint64_t hotplug_ns;
	unsigned cpu_looks_left;
};

/* What all the recorders of one run share. */
struct recorder_parts {
	struct keeper *keeper;
	/* Gets each window, on another thread. */
	void (*deliver)(struct window *window, void *context);
	void *context;
};

/* The options must outlive it. May give WRONG_CALL. */
int recorder_new(const struct options *options, struct pending_command command, const struct recorder_parts *shared,
		 struct recorder **ret, struct problem *problem);

/* Waits until the windows that were closed have been delivered. */
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder *, recorder_free)

/* Attaches the programs and begins the first window. */
int recorder_start(struct recorder *recorder, struct problem *problem);

/* Ends the window at that time, or as soon after as can be, unless it is to end sooner. */
void recorder_cut_by(struct recorder *recorder, uint64_t time_ns);

/* Waits for the cut, and hands the window on or throws it away. Returns its end in Unix time. */
uint64_t recorder_close_window(struct recorder *recorder, bool keeps_it);

/* Sets the next cut on a multiple of the interval, unless earlier windows are piling up. */
void recorder_schedule(struct recorder *recorder);

/* Gives a recorder that has just started the other's clock, and both the same cut. */
void recorder_take_over(struct recorder *recorder, struct recorder *old);

bool recorder_is_backlogged(const struct recorder *recorder);

/* A few times a second: budgets, CPUs that come and go, and a clock that is stepped. */
void recorder_tick(struct recorder *recorder);
