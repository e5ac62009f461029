/* Turns a record's registers, stack bytes and addresses into a trace, and keeps what that needs to know of processes.
 */
#pragma once

#include "kernel/records.h"
#include "kernel/sideband.h"
#include "options/plan.h"
#include "resolve/stack_table.h"
#include "resolve/switch_outs.h"
#include "resolve/trace.h"
#include "runtime/runtimes.h"

struct resolver {
	const struct options *options;
	const struct settings *settings;
	struct programs *programs;
	struct sideband *sideband;
	void (*defer_mapping)(const struct change *change, void *context);
	void *context;

	struct target_io *io;
	struct objects *objects;
	struct processes *processes;
	struct namers namers;
	struct runtimes *runtimes;
	/* For the next window that ends. */
	struct notes runtime_notes;

	/* Forks, execs, mappings and exits since the start. */
	uint64_t change_count;
	struct lock_names *lock_names;
	struct switch_outs switch_outs;
	size_t max_repeat_bytes;
	/* Room to work in that no call is using now. */
	ARRAY(struct stack_scratch *) spare_scratch;
};

/* What the resolver keeps in process->notes, from the process's first stack on. */
struct process_notes {
	struct fp_allowlist *proofs;
	struct stack_lessons *stack_lessons; /* NULL until a walk has needed another stack */
	/* When its command line was last read; 0 if never. */
	uint64_t cmdline_ns;
};

struct resolver_parts {
	const struct options *options;
	const struct plan *plan;
	struct programs *programs;
	struct sideband *sideband;
	struct keeper *keeper;
	struct turn *turn;
	/* Called with a new mapping whose file should be opened soon. It arranges a call of resolver_see_mapping(). */
	void (*defer_mapping)(const struct change *change, void *context);
	void *context;
};

int resolver_new(const struct resolver_parts *parts, struct resolver **ret, struct problem *problem);
void resolver_free(struct resolver *resolver);

/* Drops all that can be read again. */
void resolver_shed(struct resolver *resolver);

/* Applies every fork, exec, mapping and exit up to now. It never blocks. */
void resolver_catch_up(struct resolver *resolver);

void resolver_see_mapping(struct resolver *resolver, uint32_t pid, uint64_t address, uint64_t time_ns);

/* Reads a process's mappings before it has any stack, in case it has gone by then; and perhaps opens its files. */
void resolver_preload(struct resolver *resolver, uint32_t pid, uint32_t tid, bool opens_files);

/* The record's process. NULL if it has no user stack. */
struct process *resolver_process(struct resolver *resolver, const struct stack_record *record);

/* All that accounting needs to know of a record's stacks. `stack` is the whole copy, or NULL to go by the frame-pointer
 * chain. A waker gets its name, or that of the interrupt that it really was. It may block. */
struct trace resolver_trace(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			    const struct unwind_stack *stack);

/* The same with the user part marked as missing. It touches nothing of the target's, and never blocks. */
struct trace resolver_trace_kernel(struct resolver *resolver, struct stack_table *stacks,
				   const struct stack_view *view);

/* Reads the stacks of sleeping threads of one process from its memory, and calls back with the trace of each. It stops
 * when the callback returns false. */
typedef bool sleeper_visitor(const struct stack_record *record, const struct trace *trace, void *context);
void resolver_trace_sleepers(struct resolver *resolver, struct stack_table *stacks,
			     const struct stack_record *const *records, size_t count, sleeper_visitor *visit,
			     void *context);

/* Forgets what was kept for the window that ended then. */
void resolver_end_window(struct resolver *resolver, uint64_t end_ns);

/* For the resolver's own files. */
int resolver_trace_user(struct resolver *resolver, struct stack_table *stacks, struct process *process,
			const struct stack_view *view, const struct unwind_stack *stack, struct trace *trace);
/* It may block, unless `process` is NULL. */
void resolver_label_trace(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			  struct process *process, struct trace *trace);
int resolver_add_runtimes(struct resolver *resolver, size_t max_bytes);
