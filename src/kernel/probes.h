/* The BPF programs: loaded, attached and steered. Nothing is pinned, so they go when the process does.
 * The main thread makes all calls, except where one says otherwise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ebprofd/controls.h"
#include "ebprofd/python.h"
#include "kernel/features.h"
#include "kernel/sources.h"

struct probes_plan {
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
};

struct probes;

/* Loads the programs, and attaches those that follow forks and CPUs. It uses up features->types. */
int probes_new(const struct probes_plan *plan, struct features *features, struct probes **ret, struct problem *problem);
void probes_free(struct probes *probes);
DEFINE_CLEANUP(struct probes *, probes_free)

/* Attaches the rest. They record nothing until probes_start(). */
int probes_attach(struct probes *probes, struct problem *problem);

/* Begins the first window. Call probes_find_threads() first, so that every thread is known from its start. */
void probes_start(struct probes *probes, uint64_t start_ns);

/* Ends the current window at a time to come. It may be called again to end it sooner. */
void probes_set_cut(struct probes *probes, uint64_t cut_ns);

/* Reopens the perf events of CPUs that have gone offline and come back. */
void probes_follow_cpus(struct probes *probes);

/* Stops all recording; what was recorded can still be harvested. */
void probes_stop(struct probes *probes);

/* From any thread. */
volatile struct controls *probes_controls(struct probes *probes);
int probes_add_target(struct probes *probes, uint64_t id);
void probes_remove_target(struct probes *probes, uint64_t id);
void probes_add_proof(struct probes *probes, uint64_t key);
void probes_remove_proof(struct probes *probes, uint64_t key);
void probes_set_hint(struct probes *probes, uint32_t pid, const struct hint *hint);
void probes_set_python(struct probes *probes, uint64_t pid, const struct python_process *python);

/* Follows the targets that the scheduler hooks have not seen, as from since_ns. The caller frees the list of them all.
 */
int probes_find_threads(struct probes *probes, uint64_t since_ns, struct found_thread **ret_threads, size_t *ret_count);

/* The threads that have not run since a harvest listed them. The caller frees the list. */
int probes_list_unmoved(struct probes *probes, struct unmoved_thread **ret_threads, size_t *ret_count);

/* What the kernel prints for %pS, valid until the next call; NULL if that fails. For one thread, whichever it is. */
const char *probes_describe_address(struct probes *probes, uint64_t address);

/* Summed over CPUs and windows, since the start. */
int probes_read_tally(struct probes *probes, struct tally *ret);

/* The kernel memory that the maps hold. */
uint64_t probes_map_bytes(const struct probes *probes);
