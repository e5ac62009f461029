/* What the files of this folder share. Neither a runtime nor the resolver needs it. */
#pragma once

#include "base/intern.h"
#include "base/rate_limit.h"
#include "runtime/cache.h"
#include "runtime/runtime.h"
#include "target/page_cache.h"

/* For the head of a `for` loop, in the table's order. */
#define EACH_RUNTIME(id)                                                                                               \
	enum runtime_id id = RUNTIME_NONE + 1;                                                                         \
	id < RUNTIME_COUNT;                                                                                            \
	id++
#define EACH_INSTANCE(instance, owner)                                                                                 \
	struct runtime_instance *instance = instance_after(owner, RUNTIME_NONE);                                       \
	instance;                                                                                                      \
	instance = instance_after(owner, instance->id)

/* A process that has a runtime, or settings in BPF. */
struct runtime_process {
	struct runtimes *runtimes;
	struct process *process;
	struct runtime_instance *instances[RUNTIME_COUNT];
	struct page_cache pages;

	struct process_config config;
	uint64_t published_ns;

	/* A call for it is under way, and may be blocked. Nothing of it may be shed then. */
	bool is_busy;
	bool is_tick_taken;
	uint64_t used_ns;
	/* As of the end of its last call. */
	size_t bytes;
	size_t page_bytes;
};

struct cache_key {
	uint64_t scope;
	uint32_t runtime;
	uint32_t is_names;
	struct runtime_key key;
};

struct runtimes {
	struct runtimes_options options;
	struct table processes; /* serial to struct runtime_process * */
	struct table files;     /* module ID to struct known_file */
	struct intern reports;
	struct cache cache; /* by struct cache_key */
	uint64_t next_due_ns;
	struct rate_limit polls;
	/* Summed over the processes. */
	size_t bytes;
	size_t page_bytes;
};

/* What recognize() made of a file, for each runtime that it holds. These are cache entries. */
struct known_file {
	void *found[RUNTIME_COUNT];
	/* Since discover_age_files() last ran. */
	bool is_used;
};

static inline struct runtime_instance *instance_after(const struct runtime_process *owner, enum runtime_id id)
{
	while (++id < RUNTIME_COUNT)
		if (owner->instances[id])
			return owner->instances[id];
	return NULL;
}

static inline const struct runtime_ops *registry_ops(const struct runtimes *runtimes, enum runtime_id id)
{
	return runtimes->options.table[id];
}

static inline const struct runtime_ops *instance_ops(const struct runtime_instance *instance)
{
	return instance->options->table[instance->id];
}

/* NULL if there is none; for registry_add(), if there is no memory. */
struct runtime_process *registry_find(const struct runtimes *runtimes, const struct process *process);
struct runtime_process *registry_add(struct runtimes *runtimes, struct process *process);

/* These go around every call of an op that may block. Memory will be as of time_ns or later. */
void registry_enter(struct runtime_process *owner, uint64_t time_ns);
void registry_leave(struct runtime_process *owner);

/* Replaces the process's instance of that runtime, if it has one. */
void registry_attach(struct runtimes *runtimes, struct process *process, enum runtime_id id, const void *file,
		     uint64_t bias);

void registry_report(struct runtimes *runtimes, const char *text);

/* Leaves `ret` as it is if no runtime has a name for the sample's thread. Returns until when that answer
 * stands, or 0 if it always will. */
uint64_t thread_names_find(struct runtime_process *owner, const struct runtime_sample *sample,
			   char ret[RUNTIME_THREAD_NAME_BYTES]);

/* Attaches the runtimes that a stack shows. */
void discover_in_stack(struct runtimes *runtimes, const struct runtime_sample *sample);
void discover_forget_files(struct runtimes *runtimes);
void discover_age_files(struct runtimes *runtimes);
