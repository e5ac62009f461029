/* A stack once it has been resolved: its places in a table of stacks, and how the unwinding ended. */
#pragma once

#include "resolve/wait_cause.h"
#include "unwind/unwind.h"

#define NO_PLACE UINT32_MAX

enum route {
	ROUTE_COUNTED,
	ROUTE_SPILLED,
	ROUTE_COPIED,
	ROUTE_COUNT,
};

/* Beside enum unwind_end: why a stack has no user part to speak of. */
enum {
	END_NO_USER_STACK = UNWIND_END_COUNT,
	END_UNREADABLE_PROCESS,
	/* The native stack is whole, and the interpreter's is not. */
	END_INTERPRETER,
	END_COUNT,
};

/* A task's stacks in one stack table. */
struct trace {
	uint32_t user;
	uint32_t kernel;
	/* A waker's name, and the file to blame for a truncated stack; or NO_PLACE. */
	uint32_t name;
	uint32_t blame;
	/* The lock that was waited for, or NO_PLACE. */
	uint32_t lock;
	/* What its runtime calls the thread, or NO_PLACE. */
	uint32_t thread;
	/* Of the blocked part of a wait. */
	struct wait_cause cause;
	/* In the stack table's label texts. */
	uint32_t cmdline;
	/* There too: what its runtime calls the lock that was waited for. */
	uint32_t runtime_lock;
	/* For a process that was started as `ld.so PROGRAM`, the name that it would have had otherwise. Else "". */
	char program[NAME_BYTES];
	uint8_t route;
	uint8_t end;
	/* There was no memory for it. */
	bool is_lost;
};

#define TRACE_EMPTY ((struct trace){ .name = NO_PLACE, .blame = NO_PLACE, .lock = NO_PLACE, .thread = NO_PLACE })
#define TRACE_LOST                                                                                                     \
	((struct trace){ .name = NO_PLACE, .blame = NO_PLACE, .lock = NO_PLACE, .thread = NO_PLACE, .is_lost = true })

struct stack_table;

/* Replaces the user part with the mark that it could not be had. */
void trace_give_up(struct trace *trace, struct stack_table *stacks);

/* The same trace in another table. */
struct trace trace_copy(const struct trace *trace, const struct stack_table *from, struct stack_table *to);
