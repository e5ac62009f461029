#include "cgroup/snapshot.h"

void cgroup_snapshot_release(struct cgroup_snapshot *snapshot)
{
	table_release(&snapshot->by_id);
	intern_release(&snapshot->texts);
}

void cgroup_snapshot_add(struct cgroup_snapshot *snapshot, struct cgroups *cgroups, uint64_t id)
{
	bool is_new = false;
	struct cgroup_labels *labels = table_insert(&snapshot->by_id, &id, &is_new);
	if (!labels || !is_new)
		return;

	*labels = cgroups_find(cgroups, id);
	const char **texts[] = { &labels->path, &labels->unit, &labels->container, &labels->pod, &labels->namespace };
	for (size_t i = 0; i < LENGTH(texts); i++)
		if (*texts[i])
			*texts[i] = intern_string(&snapshot->texts, *texts[i]);
}

struct cgroup_labels cgroup_snapshot_find(const struct cgroup_snapshot *snapshot, uint64_t id)
{
	const struct cgroup_labels *labels = table_find(&snapshot->by_id, &id);

	return labels ? *labels : (struct cgroup_labels){ 0 };
}
