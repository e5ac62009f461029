/* --unit, --container and --pod: from a name to cgroups. */
#include <string.h>

#include "base/text.h"
#include "cgroup/cgroup.h"
#include "cgroup/path.h"
#include "cgroup/tree.h"

/* With fewer digits, a name such as "db" would often be the start of some ID. */
#define MIN_ID_DIGITS 4
#define DEFAULT_NAMESPACE "default"
#define SCHEME_END "://"

static bool matches_unit(const struct cgroup_labels *labels, const char *name)
{
	return cgroup_path_in_unit(labels->path, name);
}

/* kubectl shows an ID as "containerd://ID". */
static bool id_starts_with(const char *id, const char *value)
{
	const char *scheme_end = strstr(value, SCHEME_END);
	const char *digits = scheme_end ? scheme_end + strlen(SCHEME_END) : value;
	return strlen(digits) >= MIN_ID_DIGITS && !strncasecmp(id, digits, strlen(digits));
}

static bool matches_container(const struct cgroup_labels *labels, const char *value)
{
	return labels->container && (!strcmp(labels->container, value) ||
				     id_starts_with(cgroup_path_parse(labels->path).container_id, value));
}

static bool matches_pod(const struct cgroup_labels *labels, const char *value)
{
	if (!labels->pod || !labels->namespace)
		return false;

	const char *slash = strchr(value, '/');
	if (!slash)
		return !strcmp(labels->pod, value) && !strcmp(labels->namespace, DEFAULT_NAMESPACE);
	return !strcmp(labels->pod, slash + 1) && strlen(labels->namespace) == (size_t)(slash - value) &&
	       text_starts_with(value, labels->namespace);
}

static const struct {
	const char *noun;
	const char *advice;
	bool (*matches)(const struct cgroup_labels *labels, const char *value);
} types[] = {
	[CGROUP_SELECT_UNIT] = { "unit", "see `systemctl list-units --state=running`", matches_unit },
	[CGROUP_SELECT_CONTAINER] = { "container", "give its name, or 4 or more digits of its ID", matches_container },
	[CGROUP_SELECT_POD] = { "pod",
				"give NAMESPACE/NAME of a pod on this node, whose /var/log/pods must be readable",
				matches_pod },
};

static bool matches(const struct cgroup_labels *labels, const struct cgroup_selector *selector)
{
	return labels->path && !text_starts_with(labels->path, CGROUP_OUTSIDE "/") &&
	       types[selector->type].matches(labels, selector->value);
}

bool cgroups_matches(struct cgroups *cgroups, const struct cgroup_selector *selector, uint64_t id)
{
	struct cgroup_labels labels = cgroups_find(cgroups, id);
	return matches(&labels, selector);
}

struct selection {
	const struct cgroup_selector *selector;
	cgroup_ids *ids;
	struct cgroup_path first_by_id;
	bool ambiguous;
};

static void check_ambiguity(struct selection *selection, const char *path)
{
	struct cgroup_path parsed = cgroup_path_parse(path);
	if (!id_starts_with(parsed.container_id, selection->selector->value))
		return;

	if (!selection->first_by_id.container_id[0])
		selection->first_by_id = parsed;
	selection->ambiguous |= strcmp(selection->first_by_id.container_id, parsed.container_id) != 0;
}

static int select_cgroup(uint64_t id, const struct cgroup_labels *labels, void *context)
{
	struct selection *selection = context;
	if (!matches(labels, selection->selector))
		return 0;

	if (selection->selector->type == CGROUP_SELECT_CONTAINER)
		check_ambiguity(selection, labels->path);
	return ARRAY_PUSH(*selection->ids, id) ?: CGROUP_TREE_SKIP_BELOW;
}

int cgroups_select(struct cgroups *cgroups, const struct cgroup_selector *selector, cgroup_ids *ids,
		   struct problem *problem)
{
	size_t count_before = ids->count;
	struct selection selection = { .selector = selector, .ids = ids };
	int err = cgroups_walk(cgroups, select_cgroup, &selection, problem);
	if (!err && selection.ambiguous)
		err = problem_set(problem, -ENOTUNIQ, "several containers' IDs start with %s; give more digits",
				  selector->value);
	if (!err && ids->count == count_before)
		err = problem_set(problem, -ENOENT, "no %s %s is running; %s", types[selector->type].noun,
				  selector->value, types[selector->type].advice);
	if (err)
		ids->count = count_before;
	return err;
}
