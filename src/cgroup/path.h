/* What a cgroup's path tells, in the layouts of systemd, Kubernetes (both drivers), containerd, CRI-O, Docker and
 * podman. Any user with a delegated cgroup chooses paths, so they are untrusted. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define CGROUP_CONTAINER_ID_LENGTH 64
#define CGROUP_POD_UID_LENGTH 36

/* "" for what the path does not tell. */
struct cgroup_path {
	char unit[NAME_MAX + 1];
	char container_id[CGROUP_CONTAINER_ID_LENGTH + 1];
	char pod_uid[CGROUP_POD_UID_LENGTH + 1];
};

/* Where they nest, it takes the innermost unit and pod, and that pod's container or else the innermost. */
struct cgroup_path cgroup_path_parse(const char *path);

/* Whether the path is in a unit or slice of this name. As with systemctl, ".service" may be left off, and * matches. */
bool cgroup_path_in_unit(const char *path, const char *name);
