/* Turns a record's registers, stack bytes and addresses into a trace, and keeps what that needs to know of processes.
 */
#pragma once

#include "kernel/records.h"
#include "kernel/sideband.h"
#include "options/plan.h"
#include "resolve/stack_table.h"
#include "resolve/trace.h"
#include "runtime/runtime.h"

struct resolver {
	const struct options *options;
	const struct settings *settings;
	struct programs *programs;
	struct sideband *sideband;

	struct target_io *io;
	struct objects *objects;
	struct processes *processes;
	struct namers namers;
	struct runtimes *runtimes;
	/* For the next window that ends. */
	struct notes runtime_notes;

	/* Random, for tags that must not give a kernel address away. */
	uint64_t secret;
	struct unwind_result *unwound;
	/* Room for the places of one stack. */
	uint32_t *places;
};

/* What the resolver keeps in process->notes, from the process's first stack on. */
struct process_notes {
	struct fp_allowlist *proofs;
	bool needs_more_stack;
	bool needs_chain;
};

int resolver_new(const struct options *options, const struct plan *plan, struct programs *programs,
		 struct sideband *sideband, struct resolver **ret, struct problem *problem);
void resolver_free(struct resolver *resolver);

/* Drops all that can be read again. */
void resolver_shed(struct resolver *resolver);

/* Applies every fork, exec, mapping and exit up to now. */
void resolver_catch_up(struct resolver *resolver);

/* Reads a process's mappings before it has any stack, in case it has gone by then; and perhaps opens its files. */
void resolver_preload(struct resolver *resolver, uint32_t pid, uint32_t tid, bool opens_files);

/* The record's process. NULL if it has no user stack. */
struct process *resolver_process(struct resolver *resolver, const struct stack_record *record);

/* Both stacks. `stack` is the whole copy, or NULL to go by the frame-pointer chain. */
struct trace resolver_trace(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			    const struct unwind_stack *stack);

/* Likewise for a waker: with its name, or with that of the interrupt that it really was. */
struct trace resolver_trace_waker(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
				  const struct unwind_stack *stack);

/* Replaces the user part of a trace with the mark that it could not be had. */
void resolver_give_up(struct stack_table *stacks, struct trace *trace);

/* For the resolver's own files. */
int resolver_add_runtimes(struct resolver *resolver);
struct frame resolver_runtime_frame(const struct resolver *resolver, const struct runtime_name *name);
