/* Whether a wait for a lock was contention at all. */
#pragma once

#include "abi/records.h"
#include "resolve/stack_table.h"

/* Condition variables, semaphores, joins and parked workers wait on futexes too. The stacks must have their names. */
bool lock_is_contention(const struct stack_table *stacks, uint32_t user_stack, enum lock_type type);
