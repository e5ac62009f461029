#include "pipeline/target_set.h"

#include <inttypes.h>
#include <string.h>

#include "base/proc.h"

uint32_t target_set_process_of(uint32_t tid)
{
	struct proc_status status;

	return proc_read_status(&status, AT_FDCWD, "/proc/%" PRIu32 "/status", tid) ? 0 : status.pid;
}

static bool contains(const cgroup_ids *ids, uint64_t id)
{
	ARRAY_FOREACH(known, *ids)
		if (*known == id)
			return true;
	return false;
}

static int select_by_name(struct target_set *targets, struct problem *problem)
{
	cgroup_ids now = { 0 };
	int err = cgroups_select(targets->cgroups, &targets->selector, &now, problem);

	if (err && err != -ENOENT) {
		free(now.items);
		return err;
	}
	ARRAY_FOREACH(id, now)
		if (!contains(&targets->ids, *id))
			programs_add_target(targets->programs, *id);
	ARRAY_FOREACH(id, targets->ids)
		if (!contains(&now, *id))
			programs_remove_target(targets->programs, *id);
	free(targets->ids.items);
	targets->ids = now;
	return err;
}

static int add_targets(struct target_set *targets, const struct options *options, struct problem *problem)
{
	uint64_t cgroup_id;
	int err = 0;

	if (options->target == OPTIONS_TARGET_CGROUP) {
		err = cgroups_resolve_path(targets->cgroups, options->target_value, &cgroup_id, problem);
		if (err)
			return err;
		err = programs_add_target(targets->programs, cgroup_id);
	}
	ARRAY_FOREACH(id, options->ids)
		err = err ? err : programs_add_target(targets->programs, *id);
	return err ? problem_set(problem, err, "cannot set the targets: %s; name fewer", strerror(-err)) : 0;
}

int target_set_init(struct target_set *targets, const struct options *options, struct programs *programs,
		    struct problem *problem)
{
	struct cgroup_places places = { .cgroupfs = options->cgroup_root, .logs = options->log_root };

	*targets = (struct target_set){ .programs = programs, .is_by_name = options->target >= OPTIONS_TARGET_UNIT };
	int err = cgroups_new(&places, &targets->cgroups, problem);
	if (err || !targets->is_by_name)
		return err ? err : add_targets(targets, options, problem);

	targets->selector.value = options->target_value;
	targets->selector.type = options->target == OPTIONS_TARGET_UNIT        ? CGROUP_SELECT_UNIT
				 : options->target == OPTIONS_TARGET_CONTAINER ? CGROUP_SELECT_CONTAINER
									       : CGROUP_SELECT_POD;
	err = select_by_name(targets, problem);

	/* A service may well start before its target; at a terminal it is more likely a slip. */
	if (err != -ENOENT || !options->config_path)
		return err;
	log_warning("%s", problem->text);
	return 0;
}

void target_set_release(struct target_set *targets)
{
	cgroups_free(targets->cgroups);
	free(targets->ids.items);
}

void target_set_note_cgroup(struct target_set *targets, const struct cgroup_record *record)
{
	cgroups_note_created(targets->cgroups, record->id, record->path);
	if (targets->is_by_name && cgroups_matches(targets->cgroups, &targets->selector, record->id) &&
	    !ARRAY_PUSH(targets->ids, record->id))
		programs_add_target(targets->programs, record->id);
}

void target_set_refresh(struct target_set *targets)
{
	if (targets->is_by_name)
		select_by_name(targets, NULL);
}
