/* The open windows, and the rules by which records are charged to them. Used by the resolver's thread alone. */
#pragma once

#include "account/live_blocks.h"
#include "alloc/allocators.h"
#include "kernel/map_dump.h"
#include "options/plan.h"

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
	/* With no resume hook: its last record at switch-out, which is unwound only if the wait is charged. */
	struct stack_record *parked;
	uint64_t seen_ns;
	/* `own` was read while this window closed, and holds only if the thread has not run since. */
	bool is_unconfirmed;
};

struct accounts {
	struct resolver *resolver;
	const volatile struct controls *controls;
	bool kinds[KIND_COUNT];
	size_t max_window_bytes;
	/* The oldest first. */
	struct window_weights *windows[MAX_OPEN_WINDOWS];
	size_t window_count;
	/* A TID to its struct waiter; a thread's serial to its time on a CPU that has been charged. */
	struct table waiters;
	struct table runners;
	struct lock_names *lock_names;
	struct live_blocks live_blocks;
	/* NULL without --alloc. */
	struct allocators *allocators;
};

void accounts_init(struct accounts *accounts, struct resolver *resolver, const volatile struct controls *controls,
		   const bool kinds[KIND_COUNT], size_t max_window_bytes);
void accounts_release(struct accounts *accounts);

/* The window that starts then, which is opened if it is new. It waits for memory if need be. */
struct window_weights *accounts_window(struct accounts *accounts, uint64_t start_ns, uint8_t slot);

/* `stack` is the whole copy, if the record has one. */
void accounts_charge(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack);

/* These resolve a record into the window's stacks, unless those have used up their memory. */
struct trace accounts_trace(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
			    const struct unwind_stack *stack);
struct trace accounts_trace_waker(struct accounts *accounts, struct window_weights *weights,
				  const struct stack_view *view, const struct unwind_stack *stack);
/* Frees the oldest window, once it has been exported. The next must be open. */
void accounts_drop_oldest(struct accounts *accounts);

/* Waits: waits.c */
void waits_charge(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
		  const struct unwind_stack *stack);
void waits_hold_waker(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
		      const struct unwind_stack *stack);
void waits_park(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack);

/* Charges a wait that spans a cut, up to end_ns, as far as that has not been done. */
void waits_charge_spanning(struct accounts *accounts, const struct stack_record *record, const struct held_trace *held,
			   uint64_t end_ns);
struct waiter *waits_waiter(struct accounts *accounts, uint32_t tid, uint64_t time_ns);

/* Threads that were listed at the end of the oldest window: sleepers.c */
void sleepers_read(struct accounts *accounts, const struct map_dump *dump);

/* Of the stacks that were just read, gives up all but those of these threads. */
void sleepers_keep_only(struct accounts *accounts, const struct unmoved_thread *unmoved, size_t count);

void sleepers_charge(struct accounts *accounts, const struct map_dump *dump);

/* For the wall kind: a SOURCE_LISTED or SOURCE_EXITED record's time on a CPU. */
void sleepers_charge_running(struct accounts *accounts, const struct stack_record *record);

/* Takes what is still needed out of the oldest window's stack table. */
void sleepers_carry_over(struct accounts *accounts);

#define MAP_DUMP_FOREACH(record, dump)                                                                                 \
	for (const struct stack_record *record = (const void *)(dump)->records;                                        \
	     record && (const uint8_t *)record < (dump)->records + (dump)->record_bytes;                               \
	     record = (const void *)((const uint8_t *)record + stack_record_bytes(record)))
