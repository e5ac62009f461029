/* What the files of this folder share. */
#pragma once

#include "process/process.h"

struct processes {
	struct processes_hooks hooks;
	/* PID to the latest struct process *. */
	struct table by_pid;
	struct mapping_pool pool;
	size_t max_bytes;
	/* The vDSO's address to the struct mapping_tree * that was last read with it; see share_with_sibling(). */
	struct table last_read;
	uint64_t last_serial;
	uint64_t prunes;
	uint64_t gaps;
	uint64_t gap_end_ns;
};

void process_unref(struct process *process);

/* The pool's memory before a change, to charge the difference to a process. */
struct memory_mark {
	size_t bytes;
	size_t retired_bytes;
};

struct memory_mark share_mark(const struct processes *processes);
void share_charge(struct process *process, struct memory_mark before);

/* Whether the process may keep one more mapping. */
bool share_has_room(const struct process *process);

/* Whether memory is so short that processes which are no targets must give theirs up. */
bool share_is_short(const struct processes *processes);

/* Notes that a mapping which the process had at that time is not in its history. */
void process_miss_mapping(struct process *process, const struct mapping *mapping, uint64_t time_ns);

/* Drops the whole history. It is read again if it is needed. */
void process_drop_mappings(struct process *process);

/* As history_remove() and history_fill(), within the share. The second returns whether the mapping was kept. */
void process_remove_range(struct process *process, uint64_t start, uint64_t end, uint64_t time_ns);
bool process_fill(struct process *process, const struct mapping *mapping);

/* Whether the mapping is a copy, in huge pages, of the code that the process's program has at those addresses. */
bool process_has_huge_copy(const struct process *process, const struct mapping *mapping);

void process_apply_map(struct process *process, const struct change *change);

void unloading_note_map(struct process *process, const struct change *change);
void unloading_note_sample(struct process *process, const struct sampled_task *task);
bool unloading_wants_maps(const struct process *process, uint64_t now_ns);
void unloading_note_listing(struct process *process, const struct maps_listing *listing, bool has_removed);

/* Forgets the trees in last_read: all, or those that no process has any more. */
void processes_prune_last_read(struct processes *processes, bool all);
