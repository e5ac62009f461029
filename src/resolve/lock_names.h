/* The frame that says which lock a wait was for: the variable's name where a file has it, or else a number. */
#pragma once

#include "abi/records.h"
#include "resolve/stack_table.h"

struct lock_names;

int lock_names_new(const struct namers *namers, struct lock_names **ret);
void lock_names_free(struct lock_names *names);

/* Empties the cache. */
void lock_names_clear(struct lock_names *names);

/* `process` is NULL where it is not known. It may block, unless it is NULL. */
int lock_names_place(struct lock_names *names, const struct origin *origin, struct process *process,
		     struct stack_table *stacks, uint32_t *ret_place);
