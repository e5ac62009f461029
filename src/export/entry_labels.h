/* The labels of a window's entries, for one profile. Each set is made once. */
#pragma once

#include "account/window_weights.h"
#include "cgroup/snapshot.h"

struct entry_labels {
	struct window_weights *weights;
	const struct cgroup_snapshot *cgroups;
	struct profile *profile;
	/* An entry's cause and stacks to its settled cause; an owner, state and settled cause to the profile's labels.
	 */
	struct table causes;
	struct table sets;
};

struct entry_labels entry_labels_make(struct window_weights *weights, const struct cgroup_snapshot *cgroups,
				      struct profile *profile);
void entry_labels_release(struct entry_labels *labels);

/* The window's stacks must have their names. */
int entry_labels_find(struct entry_labels *labels, const struct entry *entry, uint32_t *ret_labels);
