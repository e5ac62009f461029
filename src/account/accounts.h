/* The open windows, and the rules by which resolved records are charged to them. Nothing here touches a target. */
#pragma once

#include "abi/controls.h"
#include "account/live_blocks.h"
#include "kernel/map_dump.h"

/* The one being closed, the next, and a third if that has ended too. */
#define MAX_OPEN_WINDOWS 3

/* A trace that is kept for later, in the stack table of one of the open windows. */
struct held_trace {
	struct window_weights *weights;
	/* The wait that it belongs to. */
	uint64_t wait_start_ns;
	struct trace trace;
};

/* What is remembered of a thread between records. */
struct waiter {
	/* Time before this has been charged for a wait that spans a cut, by the listing or by the resume. */
	uint64_t charged_until_ns;
	struct held_trace own;
	struct held_trace waker;
	struct origin waker_origin;
	uint64_t seen_ns;
	/* `own` was read while this window closed, and holds only if the thread has not run since. */
	bool is_unconfirmed;
};

struct accounts {
	const struct settings *settings;
	const struct namers *namers;
	bool keeps_time;
	const volatile struct controls *controls;
	bool kinds[KIND_COUNT];
	size_t max_window_bytes;
	/* The oldest first. */
	struct window_weights *windows[MAX_OPEN_WINDOWS];
	size_t window_count;
	/* A TID to its struct waiter; a thread's serial to its time on a CPU that has been charged. */
	struct table waiters;
	struct table runners;
	struct live_blocks live_blocks;
	/* The COMMAND, once it has started. */
	uint32_t command_tid;
};

struct accounts_settings {
	const struct settings *recording;
	const volatile struct controls *controls;
	const struct namers *namers;
	const bool *kinds;
	size_t max_window_bytes;
	/* Whether weight is kept apart by the second in which it fell. */
	bool keeps_time;
};

void accounts_init(struct accounts *accounts, const struct accounts_settings *settings);
void accounts_release(struct accounts *accounts);

/* The window that starts then, which is opened if it is new. It waits for memory if need be. */
struct window_weights *accounts_window(struct accounts *accounts, uint64_t start_ns, uint8_t slot);

/* `weights` is the record's window, whose table of stacks holds the trace. Records must come in the kernel's order. */
void accounts_charge(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
		     const struct trace *trace);

/* These need no stack, and may come in any order. */
void accounts_note_event(struct accounts *accounts, const struct event_record *record);

/* Gives the caller the oldest window, to which nothing more will be charged. The next must be open. */
struct window_weights *accounts_take_oldest(struct accounts *accounts);

/* Waits: waits.c */
void waits_charge(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
		  const struct trace *trace);
void waits_hold_waker(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
		      const struct trace *trace);

/* Charges a wait that spans a cut, up to end_ns, as far as that has not been done. */
void waits_charge_spanning(struct accounts *accounts, const struct stack_record *record, const struct held_trace *held,
			   uint64_t end_ns);
struct waiter *waits_waiter(struct accounts *accounts, uint32_t tid, uint64_t time_ns);

/* Threads that were listed at the end of the oldest window: sleepers.c */
bool sleepers_needs_trace(const struct accounts *accounts, const struct stack_record *record, uint64_t cut_ns);
void sleepers_hold(struct accounts *accounts, const struct stack_record *record, struct trace trace);

/* Of the stacks that were just read, gives up all but those of these threads. */
void sleepers_keep_only(struct accounts *accounts, const struct unmoved_thread *unmoved, size_t count);

void sleepers_charge(struct accounts *accounts, const struct map_dump *dump);

/* For the wall kind and the running profile: a SOURCE_LISTED or SOURCE_EXITED record's time on a CPU. */
void sleepers_charge_running(struct accounts *accounts, const struct stack_record *record);

/* Takes what is still needed out of the oldest window's stack table. */
void sleepers_carry_over(struct accounts *accounts);
