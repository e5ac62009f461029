/* The processes that are, and those that lately were. Each exec begins a new one. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "process/history.h"
#include "target/io.h"

struct process {
	/* Never reused, unlike the PID. */
	uint64_t serial;
	uint32_t pid;
	/* The thread seen last. /proc shows no memory under a main thread that has exited. */
	uint32_t tid;
	/* Its fork or exec, or 0 if that was before watching began; and its end, or FOREVER. */
	uint64_t from_ns;
	uint64_t until_ns;
	/* From the first sample, to notice a fork or exec whose record was lost. start_ns is 0 before that. */
	uint64_t start_ns;
	uint32_t exec_count;
	/* Who may still have the same root after this one has gone. */
	uint32_t ancestors[3];

	struct history history;
	/* Every mapping is known, from watching or from /proc. */
	bool is_complete;
	/* A child reads its parent's history as it was at the fork, until it has lived long enough to copy it. */
	struct process *parent;
	unsigned references;
	struct process *earlier;
	uint64_t leader_exit_ns;
	uint64_t retry_scan_ns;

	/* Stacks of it may be waiting in the kernel's maps, so its history must last until the window ends. */
	bool has_counts;
	/* Left to the caller; see processes_hooks. */
	void *notes;
};

struct processes_hooks {
	/* Passes every change up to now to processes_apply(). */
	void (*catch_up)(void *context);
	void (*forget)(struct process *process, void *context);
	void *context;
};

struct processes;

int processes_new(struct target_io *io, const struct processes_hooks *hooks, struct processes **ret);
void processes_free(struct processes *processes);
DEFINE_CLEANUP(struct processes *, processes_free)

/* Changes must come in order of time. Returns the process that it concerns, if any. */
struct process *processes_apply(struct processes *processes, const struct change *change);

/* The one that had the PID at that time. NULL if none is known. A process is valid until processes_prune(). */
struct process *processes_find(struct processes *processes, uint32_t pid, uint64_t time_ns);

struct sampled_task {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	/* 0 if not known. */
	uint64_t start_ns;
	uint32_t exec_count;
};

/* As processes_find(), but adds an unknown process, and reads its mappings from /proc if need be. NULL without memory.
 */
struct process *processes_see(struct processes *processes, const struct sampled_task *task);

/* Valid until the next call on the processes. */
struct mapping *process_find_mapping(struct process *process, uint64_t address, uint64_t time_ns);

/* Calls back with each mapping that the process has now, or had at its end. */
void process_visit_mappings(struct process *process, void (*visit)(struct mapping *mapping, void *context),
			    void *context);

static inline bool process_is_alive(const struct process *process)
{
	return process->until_ns == FOREVER;
}

/* Forgets what ended before `before_ns`; for a process with counts in the kernel, before `counted_before_ns`. */
void processes_prune(struct processes *processes, uint64_t before_ns, uint64_t counted_before_ns);

void processes_visit(struct processes *processes, void (*visit)(struct process *process, void *context), void *context);

/* How often changes were lost, and everything had to be read again. */
uint64_t processes_gaps(const struct processes *processes);
