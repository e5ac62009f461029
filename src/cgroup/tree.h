/* The mounted cgroup v2 hierarchy. A cgroup's ID is the inode number of its directory. */
#pragma once

#include <stdint.h>

#include "base/log.h"

#define CGROUP_TREE_SKIP_BELOW 1

/* Finds the hierarchy at or under `place`, or with NULL wherever it is mounted. A descriptor, or an error. */
int cgroup_tree_open(const char *place, struct problem *problem);

/* Returns 0, CGROUP_TREE_SKIP_BELOW, or an error that ends the walk. */
typedef int cgroup_tree_visitor(uint64_t id, const char *path, void *context);

/* Visits parents before children, starting with "/". */
int cgroup_tree_walk(int root_fd, cgroup_tree_visitor *visitor, void *context);

/* The ID at a path from the mount's root, or 0 if nothing is there. */
uint64_t cgroup_tree_id(int root_fd, const char *path);

/* As cgroups_resolve_path(). */
int cgroup_tree_resolve(int root_fd, const char *path, uint64_t *ret_id, struct problem *problem);
