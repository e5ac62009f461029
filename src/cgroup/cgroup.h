/* Turns a cgroup v2 ID into labels: path, systemd unit, container, pod and namespace. They come from the path and from
 * the node's own files, never from an API server, and are remembered after the cgroup is gone. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/log.h"

/* Where the host's directories are, for a daemon in a container. NULL means the usual place. */
struct cgroup_places {
	const char *cgroupfs; /* /sys/fs/cgroup; on a hybrid host its `unified` mount is found */
	const char *logs;     /* /var/log, for pods/ and containers/ */
	const char *state;    /* /var/lib, for the names that Docker and podman gave */
};

/* A cgroup that the mount does not show has this before its path from the real root. */
#define CGROUP_OUTSIDE "/.."

/* NULL where a label does not apply or is not known. The text is as found, not yet fit to print. */
struct cgroup_labels {
	const char *path;
	const char *unit;
	const char *container; /* its name, or else the first 12 digits of its ID */
	const char *pod;       /* its name, or else its UID */
	const char *namespace;
};

struct cgroups;

/* places may be NULL. A host without cgroup v2 is no error: it has no labels. A cgroupfs that was named must exist. */
int cgroups_new(const struct cgroup_places *places, struct cgroups **ret, struct problem *problem);
void cgroups_free(struct cgroups *cgroups);
DEFINE_CLEANUP(struct cgroups *, cgroups_free)

/* Call this as soon as the kernel reports a new cgroup. The path is from the real root. */
int cgroups_note_created(struct cgroups *cgroups, uint64_t id, const char *path);

/* One hash look-up when the ID is known. The strings are valid until the next call on cgroups. */
struct cgroup_labels cgroups_find(struct cgroups *cgroups, uint64_t id);

/* Forgets all but the cgroups seen lately, to give memory back. */
void cgroups_trim(struct cgroups *cgroups);

/* path is absolute and under the mount, or is taken from the mount's root, as /proc/PID/cgroup shows it. */
int cgroups_resolve_path(struct cgroups *cgroups, const char *path, uint64_t *ret_id, struct problem *problem);

/* Visits the cgroups that exist now. The visitor returns as cgroup_tree_visitor does. */
typedef int cgroups_visitor(uint64_t id, const struct cgroup_labels *labels, void *context);
int cgroups_walk(struct cgroups *cgroups, cgroups_visitor *visitor, void *context, struct problem *problem);

enum cgroup_selector_type {
	CGROUP_SELECT_UNIT,      /* "nginx", "nginx.service", "user.slice" */
	CGROUP_SELECT_CONTAINER, /* a name, an ID, or the start of an ID */
	CGROUP_SELECT_POD,       /* "NAMESPACE/NAME", or "NAME" in the namespace `default` */
};

struct cgroup_selector {
	enum cgroup_selector_type type;
	const char *value;
};

typedef ARRAY(uint64_t) cgroup_ids;

/* Appends the topmost cgroups that match now; each stands for all below it too. With none it returns -ENOENT and says
 * so in problem, which a service may take as "not yet". Kubernetes names a container only after starting it, so to
 * follow one by name, call this again now and then. */
int cgroups_select(struct cgroups *cgroups, const struct cgroup_selector *selector, cgroup_ids *ids,
		   struct problem *problem);

/* Whether a cgroup that was just noted belongs to the selection, as when a unit or container restarts. */
bool cgroups_matches(struct cgroups *cgroups, const struct cgroup_selector *selector, uint64_t id);
