/* The open windows, and the rules by which records are charged to them. Used by the resolver's thread alone. */
#pragma once

#include "ebprofd/allocators.h"
#include "ebprofd/live_blocks.h"
#include "ebprofd/plan.h"
#include "kernel/harvest.h"

/* The one being closed, the next, and a third if that has ended too. */
#define MAX_OPEN_WINDOWS 3

/* A trace that is kept for later, in the book of one of the open windows. */
struct held_trace {
	struct ledger *ledger;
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
	struct tracer *tracer;
	const volatile struct controls *controls;
	bool kinds[KIND_COUNT];
	size_t max_ledger_bytes;
	/* The oldest first. */
	struct ledger *ledgers[MAX_OPEN_WINDOWS];
	size_t ledger_count;
	/* A TID to its struct waiter; a thread's serial to its time on a CPU that has been charged. */
	struct table waiters;
	struct table runners;
	struct lock_names *lock_names;
	struct live_blocks live_blocks;
	/* NULL without --alloc. */
	struct allocators *allocators;
};

void accounts_init(struct accounts *accounts, struct tracer *tracer, const volatile struct controls *controls,
		   const bool kinds[KIND_COUNT], size_t max_ledger_bytes);
void accounts_release(struct accounts *accounts);

/* The window that starts then, which is opened if it is new. It waits for memory if need be. */
struct ledger *accounts_ledger(struct accounts *accounts, uint64_t start_ns, uint8_t slot);

/* `stack` is the whole copy, if the record has one. */
void accounts_charge(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack);

/* Frees the oldest window, once it has been exported. The next must be open. */
void accounts_drop_oldest(struct accounts *accounts);

/* Waits: waits.c */
void waits_charge(struct accounts *accounts, struct ledger *ledger, const struct stack_view *view,
		  const struct unwind_stack *stack);
void waits_hold_waker(struct accounts *accounts, struct ledger *ledger, const struct stack_view *view,
		      const struct unwind_stack *stack);
void waits_park(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack);

/* Charges a wait that spans a cut, up to end_ns, as far as that has not been done. */
void waits_charge_spanning(struct accounts *accounts, const struct stack_record *record, const struct held_trace *held,
			   uint64_t end_ns);
struct waiter *waits_waiter(struct accounts *accounts, uint32_t tid, uint64_t time_ns);

/* Threads that were listed at the end of the oldest window: sleepers.c */
void sleepers_read(struct accounts *accounts, const struct harvest *harvest);

/* Of the stacks that were just read, gives up all but those of these threads. */
void sleepers_keep_only(struct accounts *accounts, const struct unmoved_thread *unmoved, size_t count);

void sleepers_charge(struct accounts *accounts, const struct harvest *harvest);

/* For the wall kind: a SOURCE_LISTED or SOURCE_EXITED record's time on a CPU. */
void sleepers_charge_running(struct accounts *accounts, const struct stack_record *record);

/* Takes what is still needed out of the oldest window's book. */
void sleepers_carry_over(struct accounts *accounts);

#define HARVEST_FOREACH(record, harvest)                                                                               \
	for (const struct stack_record *record = (const void *)(harvest)->records;                                     \
	     record && (const uint8_t *)record < (harvest)->records + (harvest)->record_bytes;                         \
	     record = (const void *)((const uint8_t *)record + stack_record_bytes(record)))
