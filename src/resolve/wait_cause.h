/* Why a thread waited, and for what. It travels with the wait's weight, from the record to the sample's labels.
 *
 * It is worked out in two steps. The system call and its object give a first answer as the record is resolved. Frames
 * can correct that, but have their names only when the window ends: wait_cause_settle() gives the final answer. */
#pragma once

#include <stdint.h>

#include "abi/records.h"
#include "profile/labels.h"

/* It has no padding, so it can be part of a table's key. A zeroed one is no cause. */
struct wait_cause {
	/* In the label texts of the window's stack table. */
	uint32_t object;
	/* An enum wait_reason, and an enum socket_role. */
	uint8_t reason;
	uint8_t socket;
	/* For a wait on a futex whose reason the frames must tell: an enum lock_type. */
	uint8_t futex_type;
	/* The object is the file behind a page fault. */
	bool is_page_fault;
};

struct stack_table;

/* The stacks must have their names. */
struct wait_cause wait_cause_settle(struct wait_cause cause, struct stack_table *stacks, uint32_t user_stack,
				    uint32_t kernel_stack);

/* For the time after a wait's wake-up, and for a preemption. `details` may be NULL. */
struct wait_cause wait_cause_of_runnable(const struct details *details);

/* Whether a wait for a lock was contention at all: condition variables, semaphores, joins and parked workers wait on
 * futexes too. The stacks must have their names. */
bool lock_is_contention(const struct stack_table *stacks, uint32_t user_stack, enum lock_type type);
