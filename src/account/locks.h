/* Which lock a wait was for, and whether it was contention at all. */
#pragma once

#include "resolve/resolver.h"

/* A cache. NULL is an empty one. */
struct lock_names;

void lock_names_free(struct lock_names *names);

/* The frame that identifies the record's lock, valid until the cache is freed. NULL if it waits for none. */
const char *lock_name(struct lock_names **names, struct resolver *resolver, const struct stack_record *record);

/* Condition variables, semaphores, joins and parked workers wait on futexes too. The stack table must be named. */
bool lock_is_contention(const struct stack_table *stacks, uint32_t user_stack, enum lock_type type);
