/* The BPF programs: loaded, attached and steered. Nothing is pinned, so they go when the process does.
 * The main thread makes all calls, except where one says otherwise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/controls.h"
#include "abi/runtimes.h"
#include "kernel/features.h"
#include "kernel/sources.h"

struct programs_plan {
	struct settings settings;
	/* Which weighted sources are wanted. */
	bool sources[SOURCE_WEIGHTED];
	/* For the sources whose event the user chooses. */
	struct perf_event_choice events[SOURCE_WEIGHTED];
	enum resume_hook resume_hook;
	const char *resume_symbol;
	bool has_uprobe_links;
	uint32_t stack_slots;
	uint32_t count_slots;
	uint32_t process_slots;
	uint32_t proof_slots;
};

struct programs;

/* Loads the programs, and attaches those that follow forks and CPUs. It uses up features->types. */
int programs_new(const struct programs_plan *plan, struct features *features, struct programs **ret,
		 struct problem *problem);
void programs_free(struct programs *programs);
DEFINE_CLEANUP(struct programs *, programs_free)

/* Attaches the rest. They record nothing until programs_start(). */
int programs_attach(struct programs *programs, struct problem *problem);

/* Begins the first window. Call programs_find_threads() first, so that every thread is known from its start. */
void programs_start(struct programs *programs, uint64_t start_ns);

/* Ends the current window at a time to come. It may be called again to end it sooner. */
void programs_set_cut(struct programs *programs, uint64_t cut_ns);

/* Reopens the perf events of CPUs that have gone offline and come back. */
void programs_follow_cpus(struct programs *programs);

/* Stops all recording; what was recorded can still be dumped. */
void programs_stop(struct programs *programs);

/* From any thread. */
volatile struct controls *programs_controls(struct programs *programs);
int programs_add_target(struct programs *programs, uint64_t id);
void programs_remove_target(struct programs *programs, uint64_t id);
void programs_add_proof(struct programs *programs, uint64_t key);
void programs_remove_proof(struct programs *programs, uint64_t key);
void programs_want_stacks(struct programs *programs, uint32_t pid, const struct wanted_stacks *wanted);
void programs_set_process_config(struct programs *programs, uint64_t pid, const struct process_config *config);

/* Has the programs run this runtime's walker, if it has one. Only the first call for each does anything, and takes some
 * tens of milliseconds. For one thread at a time, whichever it is. */
int programs_load_walker(struct programs *programs, enum runtime_id runtime, struct problem *problem);

/* Follows the targets that the scheduler hooks have not seen, as from since_ns. The caller frees the list of them all.
 */
int programs_find_threads(struct programs *programs, uint64_t since_ns, struct found_thread **ret_threads,
			  size_t *ret_count);

/* The threads that have not run since a dump listed them. The caller frees the list. */
int programs_list_unmoved(struct programs *programs, struct unmoved_thread **ret_threads, size_t *ret_count);

/* What the kernel prints for %pS, valid until the next call; NULL if that fails. For one thread, whichever it is. */
const char *programs_describe_address(struct programs *programs, uint64_t address);

/* Summed over CPUs and windows, since the start. */
int programs_read_tally(struct programs *programs, struct tally *ret);

/* The kernel memory that the maps hold. */
uint64_t programs_map_bytes(const struct programs *programs);
