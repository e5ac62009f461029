/* The processes that are, and those that lately were. Each exec begins a new one.
 *
 * This folder does no I/O and reads no clock. Where perf's records are not enough, process_needs_maps() says so, and
 * the caller reads /proc and gives the result to processes_add_maps(). Functions that take a const process change
 * nothing, so several threads may run them at once. */
#pragma once

#include "base/cleanup.h"
#include "base/rate_limit.h"
#include "process/history.h"

/* How far a history can be trusted. A child starts with its parent's. */
struct coverage {
	/* Every mapping is known, from watching or from /proc. */
	bool is_complete;
	/* Records were lost from this time, and /proc has not been compared since. FOREVER if there is no such doubt.
	 */
	uint64_t doubt_ns;
	/* The end of the last gap: no mapping that was seen later is in doubt. */
	uint64_t gap_end_ns;
	/* The last record of a file's mapping, and of any other, that was lost or not kept. What only /proc shows is
	 * known to have been there from that time on. */
	uint64_t missed_file_ns;
	uint64_t missed_anonymous_ns;
};

/* See unloading.c. */
struct unloading {
	/* How much executable memory the process has at least, unless some was unmapped. */
	uint64_t expected_bytes;
	uint64_t as_of_ns;
	/* A sample had less, and /proc has not been read since. */
	bool has_shrunk;
	struct rate_limit false_alarms;
};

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
	uint64_t leader_exit_ns;

	/* Stacks of it may be waiting in the kernel's maps, so its history must last until the window ends. */
	bool has_counts;
	/* It had more mappings than its share of memory holds, so some are missing. */
	bool is_over_share;
	/* Left to the caller; see processes_hooks. */
	void *notes;

	/* The rest is for this folder alone. */
	struct processes *owner;
	struct process *earlier;
	unsigned references;
	/* It has been given to processes_see(). */
	bool is_target;
	/* It was sampled before any doubt arose, so a later sample shows whether it is still the same program. */
	bool is_identified;
	/* It has just been executed, and the next file that it maps is the program. */
	bool awaits_program;
	struct file_hint program;

	struct history history;
	struct coverage coverage;
	struct unloading unloading;
	/* An ancestor that was forked from while its mappings were not yet read, and when. Should this process end
	 * before it is read itself, the ancestor's mappings stand in. */
	struct process *unread_ancestor;
	uint64_t forked_ns;
	/* When /proc was last read, and the earliest time to read it again. */
	uint64_t read_ns;
	uint64_t next_read_ns;
	/* What its own changes have added to the pool, and what they have retired since the last prune. */
	size_t own_bytes;
	size_t retired_bytes;
};

/* Only processes_prune() and processes_free() call these. Either may be NULL. */
struct processes_hooks {
	/* The present time if no task has the PID, else 0. The record of an exit is not enough, as other threads may
	 * outlive the main one. */
	uint64_t (*gone_by)(uint32_t pid, void *context);
	void (*forget)(struct process *process, void *context);
	void *context;
};

struct processes;

/* All mappings stay within max_bytes, and no process gets more than a quarter of that. */
int processes_new(size_t max_bytes, const struct processes_hooks *hooks, struct processes **ret);
void processes_free(struct processes *processes);
DEFINE_CLEANUP(struct processes *, processes_free)

/* Changes must come in order of time, and a gap before the changes inside it. Returns the process that the change
 * concerns, if any. */
struct process *processes_apply(struct processes *processes, const struct change *change);

/* The one that had the PID at that time. NULL if none is known. A process is valid until processes_prune(). */
struct process *processes_find(const struct processes *processes, uint32_t pid, uint64_t time_ns);

struct sampled_task {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	/* 0 if not known. */
	uint64_t start_ns;
	uint32_t exec_count;
	/* The kernel's count of the process's memory that is executable and not writable. 0 if not known. */
	uint64_t code_bytes;
};

/* As processes_find(), but adds an unknown process, and makes it a target. NULL without memory. */
struct process *processes_see(struct processes *processes, const struct sampled_task *task);

/* The process whose /proc/PID/maps must be read before a sample of `process` at time_ns: itself or an ancestor.
 * NULL if none must, or if it is too soon to try again. */
struct process *process_needs_maps(const struct process *process, uint64_t time_ns, uint64_t now_ns);

/* The most memory that a listing may take. */
size_t processes_share_bytes(const struct processes *processes);

/* Compares the history with what was read, and mends it. Every change up to listing->end_ns must have been applied
 * first. An empty listing means that the reading failed. Returns whether known code turned out to have gone. */
bool processes_add_maps(struct processes *processes, struct process *process, const struct maps_listing *listing);

/* NULL if nothing is known to have been there. The mapping keeps its address until processes_prune() is given a time
 * later than any that has been passed in so far. */
struct mapping *process_find_mapping(const struct process *process, uint64_t address, uint64_t time_ns);

/* The lowest mapping of the file that the process executed, or NULL. */
struct mapping *process_program(const struct process *process);

/* If the process was started as `ld.so PROGRAM`, a mapping of that program. Else NULL. */
struct mapping *process_loaded_program(const struct process *process);

/* Calls back with each mapping that the process has now, or had at its end. The visitor may change the processes. */
void process_visit_mappings(struct process *process, void (*visit)(struct mapping *mapping, void *context),
			    void *context);

static inline bool process_is_alive(const struct process *process)
{
	return process->until_ns == FOREVER;
}

/* When file-backed code was last replaced; 0 for never. */
static inline uint64_t process_code_changed_ns(const struct process *process)
{
	return process->history.changed_ns;
}

/* Forgets what ended before `before_ns`; for a process with counts in the kernel, before `counted_before_ns`. */
void processes_prune(struct processes *processes, uint64_t before_ns, uint64_t counted_before_ns);

void processes_visit(struct processes *processes, void (*visit)(struct process *process, void *context), void *context);

/* How often changes were lost. */
uint64_t processes_gaps(const struct processes *processes);

/* All the memory that the processes and their mappings take. */
size_t processes_bytes(const struct processes *processes);
