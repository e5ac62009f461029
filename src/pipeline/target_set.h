/* Keeps the kernel's set of targets, and for a unit, container or pod follows it through restarts. */
#pragma once

#include "cgroup/cgroup.h"
#include "kernel/programs.h"
#include "options/options.h"

struct target_set {
	struct cgroups *cgroups;
	struct programs *programs;
	bool is_by_name;
	struct cgroup_selector selector;
	cgroup_ids ids;
};

int target_set_init(struct target_set *targets, const struct options *options, struct programs *programs,
		    struct problem *problem);
void target_set_release(struct target_set *targets);

void target_set_note_cgroup(struct target_set *targets, const struct cgroup_record *record);
void target_set_refresh(struct target_set *targets);

/* The PID of a thread's process, or 0 if there is no such thread. */
uint32_t target_set_process_of(uint32_t tid);
