/* The work on a process that belongs to no record. No window waits for it. */
#pragma once

#include "alloc/allocators.h"
#include "pipeline/lanes.h"
#include "pipeline/polls.h"
#include "resolve/resolver.h"

struct process_jobs {
	struct lanes *lanes;
	struct resolver *resolver;
	struct polls *polls;
	/* NULL without --alloc. */
	struct allocators *allocators;
};

/* Reads its mappings before it has any stack, and with --alloc probes it. */
void process_jobs_preload(const struct process_jobs *jobs, uint32_t pid, uint32_t tid);

/* Opens what a target has just mapped. */
void process_jobs_see_mapping(const struct process_jobs *jobs, const struct change *change);

/* Starts the periodic work of runtimes that is due, and has --alloc look at new mappings. */
void process_jobs_start_due(const struct process_jobs *jobs, uint64_t now_ns);
void process_jobs_refresh_allocators(const struct process_jobs *jobs);
