/* Which lock a wait was for: the variable's name where a file has it, or else a number. */
#pragma once

#include "abi/records.h"
#include "resolve/stack_table.h"

struct lock_names;

int lock_names_new(const struct namers *namers, struct lock_names **ret);
void lock_names_free(struct lock_names *names);

/* Empties the cache. */
void lock_names_clear(struct lock_names *names);

struct lock_name {
	char text[288];
};

/* "ledger_lock", "state+0x28", "0x7f0a5c000b90", or for a kernel lock that is in no variable "#a41c07".
 * `process` is NULL where it is not known. It may block, unless it is NULL. */
struct lock_name lock_names_find(struct lock_names *names, enum lock_type type, uint64_t address,
				 struct process *process);

bool lock_name_is_address(const char *name);

/* The same as a frame: "[futex ledger_lock]". */
int lock_names_place(struct lock_names *names, const struct origin *origin, struct process *process,
		     struct stack_table *stacks, uint32_t *ret_place);
