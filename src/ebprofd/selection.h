/* Keeps the kernel's set of targets, and for a unit, container or pod follows it through restarts. */
#pragma once

#include "ebprofd/options.h"
#include "kernel/probes.h"
#include "proc/cgroup.h"

struct selection {
	struct cgroups *cgroups;
	struct probes *probes;
	bool is_by_name;
	struct cgroup_selector selector;
	cgroup_ids ids;
};

int selection_init(struct selection *selection, const struct options *options, struct probes *probes,
		   struct problem *problem);
void selection_release(struct selection *selection);

void selection_note_cgroup(struct selection *selection, const struct cgroup_record *record);
void selection_refresh(struct selection *selection);

/* The PID of a thread's process, or 0 if there is no such thread. */
uint32_t selection_process_of(uint32_t tid);
