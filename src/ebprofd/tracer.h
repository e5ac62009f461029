/* Turns a record's registers, stack bytes and addresses into a trace, and keeps what that needs to know of processes.
 */
#pragma once

#include "ebprofd/ledger.h"
#include "ebprofd/plan.h"
#include "kernel/records.h"
#include "kernel/sideband.h"
#include "runtime/runtime.h"

struct tracer {
	const struct options *options;
	const struct settings *settings;
	struct probes *probes;
	struct sideband *sideband;

	struct access *access;
	struct objects *objects;
	struct processes *processes;
	struct namers namers;
	struct runtimes *runtimes;
	/* For the next window that ends. */
	struct intern runtime_notes;

	/* Random, for tags that must not give a kernel address away. */
	uint64_t secret;
	struct unwind_result *unwound;
	/* Room for the places of one stack. */
	uint32_t *places;
};

/* What the tracer keeps in process->notes, from the process's first stack on. */
struct process_notes {
	struct proofs *proofs;
	bool needs_more_stack;
	bool needs_chain;
};

int tracer_new(const struct options *options, const struct plan *plan, struct probes *probes, struct sideband *sideband,
	       struct tracer **ret, struct problem *problem);
void tracer_free(struct tracer *tracer);

/* Drops all that can be read again. */
void tracer_shed(struct tracer *tracer);

/* Applies every fork, exec, mapping and exit up to now. */
void tracer_catch_up(struct tracer *tracer);

/* Reads a process's mappings before it has any stack, in case it has gone by then; and perhaps opens its files. */
void tracer_meet(struct tracer *tracer, uint32_t pid, uint32_t tid, bool opens_files);

/* The record's process. NULL if it has no user stack. */
struct process *tracer_process(struct tracer *tracer, const struct stack_record *record);

/* Both stacks. `stack` is the whole copy, or NULL to go by the frame-pointer chain. */
struct trace tracer_trace(struct tracer *tracer, struct ledger *ledger, const struct stack_view *view,
			  const struct unwind_stack *stack);

/* Likewise for a waker: with its name, or with that of the interrupt that it really was. */
struct trace tracer_trace_waker(struct tracer *tracer, struct ledger *ledger, const struct stack_view *view,
				const struct unwind_stack *stack);

/* Replaces the user part of a trace with the mark that it could not be had. */
void tracer_give_up(struct ledger *ledger, struct trace *trace);

/* For the tracer's own files. */
int tracer_add_runtimes(struct tracer *tracer);
struct frame tracer_runtime_frame(const struct tracer *tracer, const struct runtime_name *name);
