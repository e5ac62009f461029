/* The names of pods and containers, from the files that kubelet, Docker and podman keep on the node. */
#pragma once

#include "cgroup/cgroup.h"
#include "cgroup/path.h"

struct cgroup_names;

int cgroup_names_new(const struct cgroup_places *places, struct cgroup_names **ret);
void cgroup_names_free(struct cgroup_names *names);
DEFINE_CLEANUP(struct cgroup_names *, cgroup_names_free)

/* Reads again the lists that have changed, and says whether there were any. */
bool cgroup_names_refresh(struct cgroup_names *names);

/* Gives container, pod and namespace, each NULL if it has no name. Valid until the next call on names. */
struct cgroup_labels cgroup_names_find(struct cgroup_names *names, const struct cgroup_path *path);
