/* A copy of some cgroups' labels, which another thread can read while the cgroups themselves change. */
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "cgroup/cgroup.h"

struct cgroup_snapshot {
	struct table by_id;
	struct intern texts;
};

#define CGROUP_SNAPSHOT_EMPTY ((struct cgroup_snapshot){ .by_id = TABLE_OF(uint64_t, struct cgroup_labels) })

void cgroup_snapshot_release(struct cgroup_snapshot *snapshot);

/* Without memory the cgroup lacks some labels or all. */
void cgroup_snapshot_add(struct cgroup_snapshot *snapshot, struct cgroups *cgroups, uint64_t id);

struct cgroup_labels cgroup_snapshot_find(const struct cgroup_snapshot *snapshot, uint64_t id);
