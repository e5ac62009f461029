#include "ebprofd/selection.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

#define STATUS_BYTES 512

uint32_t selection_process_of(uint32_t tid)
{
	char path[STATUS_BYTES], status[STATUS_BYTES];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", tid);
	file_read_start(path, status, sizeof(status));
	const char *line = strstr(status, "\nTgid:");
	return line ? strtoul(line + strlen("\nTgid:"), NULL, 10) : 0;
}

static bool contains(const cgroup_ids *ids, uint64_t id)
{
	ARRAY_FOREACH(known, *ids)
		if (*known == id)
			return true;
	return false;
}

static int select_by_name(struct selection *selection, struct problem *problem)
{
	cgroup_ids now = { 0 };
	int err = cgroups_select(selection->cgroups, &selection->selector, &now, problem);

	if (err && err != -ENOENT) {
		free(now.items);
		return err;
	}
	ARRAY_FOREACH(id, now)
		if (!contains(&selection->ids, *id))
			probes_add_target(selection->probes, *id);
	ARRAY_FOREACH(id, selection->ids)
		if (!contains(&now, *id))
			probes_remove_target(selection->probes, *id);
	free(selection->ids.items);
	selection->ids = now;
	return err;
}

static int add_targets(struct selection *selection, const struct options *options, struct problem *problem)
{
	uint64_t cgroup_id;
	int err = 0;

	if (options->target == OPTIONS_TARGET_CGROUP) {
		err = cgroups_resolve_path(selection->cgroups, options->target_value, &cgroup_id, problem);
		if (err)
			return err;
		err = probes_add_target(selection->probes, cgroup_id);
	}
	ARRAY_FOREACH(id, options->ids)
		err = err ? err : probes_add_target(selection->probes, *id);
	return err ? problem_set(problem, err, "cannot set the targets: %s; name fewer", strerror(-err)) : 0;
}

int selection_init(struct selection *selection, const struct options *options, struct probes *probes,
		   struct problem *problem)
{
	struct cgroup_places places = { .cgroupfs = options->cgroup_root, .logs = options->log_root };

	*selection = (struct selection){ .probes = probes, .is_by_name = options->target >= OPTIONS_TARGET_UNIT };
	int err = cgroups_new(&places, &selection->cgroups, problem);
	if (err || !selection->is_by_name)
		return err ? err : add_targets(selection, options, problem);

	selection->selector.value = options->target_value;
	selection->selector.type = options->target == OPTIONS_TARGET_UNIT        ? CGROUP_SELECT_UNIT
				   : options->target == OPTIONS_TARGET_CONTAINER ? CGROUP_SELECT_CONTAINER
										 : CGROUP_SELECT_POD;
	err = select_by_name(selection, problem);

	/* A service may well start before its target; at a terminal it is more likely a slip. */
	if (err != -ENOENT || !options->config_path)
		return err;
	log_warning("%s", problem->text);
	return 0;
}

void selection_release(struct selection *selection)
{
	cgroups_free(selection->cgroups);
	free(selection->ids.items);
}

void selection_note_cgroup(struct selection *selection, const struct cgroup_record *record)
{
	cgroups_note_created(selection->cgroups, record->id, record->path);
	if (selection->is_by_name && cgroups_matches(selection->cgroups, &selection->selector, record->id) &&
	    !ARRAY_PUSH(selection->ids, record->id))
		probes_add_target(selection->probes, record->id);
}

void selection_refresh(struct selection *selection)
{
	if (selection->is_by_name)
		select_by_name(selection, NULL);
}
