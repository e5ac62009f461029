#include "cgroup/cgroup.h"

#include <string.h>

#include "base/clock.h"
#include "base/rate_limit.h"
#include "base/table.h"
#include "base/units.h"
#include "cgroup/names.h"
#include "cgroup/tree.h"

#define MAX_CACHE_BYTES (4 * MIB)
#define SHORT_ID_LENGTH 12
#define RENAME_PAUSE_NS (100 * NS_PER_MS)
#define REAL_ROOT_ID 1
/* Walks for unknown IDs take at most one part in this many of the time, after a first allowance. */
#define WALK_TIME_DIVISOR 50
#define WALK_ALLOWANCE_NS (10 * NS_PER_SECOND)

/* One allocation: the strings follow. An ID that could not be found has an entry without labels. */
struct entry {
	struct cgroup_labels labels;
	bool lacks_container_name, lacks_pod_name;
	size_t bytes;
	uint64_t used_at;
	char strings[];
};

struct cgroups {
	int root_fd;
	struct cgroup_names *names;
	struct table entries;
	size_t bytes;
	/* The cache's clock: how many bytes have ever been added. */
	uint64_t added_bytes;
	bool names_lacking;
	uint64_t renamed_ns;
	struct rate_limit walks;
	/* Where the mount's root lies under the real one. NULL until a new cgroup has shown it. */
	char *mount_prefix;
};

struct eviction {
	struct cgroups *cgroups;
	uint64_t min_age;
	size_t goal_bytes;
};

static bool evict_entry(UNUSED const void *id, void *value, void *context)
{
	const struct eviction *eviction = context;
	struct cgroups *cgroups = eviction->cgroups;
	struct entry *entry = *(struct entry **)value;
	if (cgroups->bytes <= eviction->goal_bytes || cgroups->added_bytes - entry->used_at < eviction->min_age)
		return false;

	cgroups->bytes -= entry->bytes;
	free(entry);
	return true;
}

static void evict(struct cgroups *cgroups, uint64_t min_age, size_t goal_bytes)
{
	table_remove_if(&cgroups->entries, evict_entry, &(struct eviction){ cgroups, min_age, goal_bytes });
}

static struct entry *find_entry(const struct cgroups *cgroups, uint64_t id)
{
	struct entry **entry = table_find(&cgroups->entries, &id);
	return entry ? *entry : NULL;
}

static struct entry *entry_new(struct cgroup_labels labels)
{
	const char **texts[] = { &labels.path, &labels.unit, &labels.container, &labels.pod, &labels.namespace };
	size_t bytes = sizeof(struct entry);
	for (size_t i = 0; i < LENGTH(texts); i++)
		bytes += *texts[i] ? strlen(*texts[i]) + 1 : 0;

	struct entry *entry = calloc(1, bytes);
	if (!entry)
		return NULL;

	char *next = entry->strings;
	for (size_t i = 0; i < LENGTH(texts); i++)
		if (*texts[i])
			*texts[i] = TAKE_OR(next, stpcpy(next, *texts[i]) + 1);
	entry->labels = labels;
	entry->bytes = bytes;
	return entry;
}

/* A name that `known` has is kept, since its file may be gone by now. known may be NULL. */
static struct entry *label_path(struct cgroups *cgroups, const char *path, const struct entry *known)
{
	struct cgroup_path parsed = cgroup_path_parse(path);
	struct cgroup_labels labels = cgroup_names_find(cgroups->names, &parsed);
	if (known && !known->lacks_container_name)
		labels.container = known->labels.container;
	if (known && !known->lacks_pod_name && !labels.pod) {
		labels.pod = known->labels.pod;
		labels.namespace = known->labels.namespace;
	}

	bool lacks_container_name = parsed.container_id[0] && !labels.container;
	bool lacks_pod_name = parsed.pod_uid[0] && !labels.pod;
	parsed.container_id[SHORT_ID_LENGTH] = '\0';
	struct entry *entry = entry_new((struct cgroup_labels){
		.path = path,
		.unit = parsed.unit[0] ? parsed.unit : NULL,
		.container = lacks_container_name ? parsed.container_id : labels.container,
		.pod = lacks_pod_name ? parsed.pod_uid : labels.pod,
		.namespace = labels.namespace,
	});
	if (entry) {
		entry->lacks_container_name = lacks_container_name;
		entry->lacks_pod_name = lacks_pod_name;
	}
	cgroups->names_lacking |= lacks_container_name || lacks_pod_name;
	return entry;
}

static void replace_entry(struct cgroups *cgroups, struct entry **place, struct entry *entry)
{
	cgroups->bytes += entry->bytes - (*place ? (*place)->bytes : 0);
	entry->used_at = cgroups->added_bytes;
	free(*place);
	*place = entry;
}

/* path may be NULL, to remember that there is none. */
static int remember(struct cgroups *cgroups, uint64_t id, const char *path)
{
	const struct entry *known = find_entry(cgroups, id);
	if (known && known->labels.path)
		return 0;

	if (cgroups->bytes > MAX_CACHE_BYTES) {
		evict(cgroups, MAX_CACHE_BYTES / 2, 0);
		evict(cgroups, 0, MAX_CACHE_BYTES * 3 / 4);
	}

	CLEANUP(free)
	struct entry *entry = path ? label_path(cgroups, path, NULL) : entry_new((struct cgroup_labels){ 0 });
	struct entry **place = entry ? table_insert(&cgroups->entries, &id, NULL) : NULL;
	if (!place)
		return -ENOMEM;

	cgroups->added_bytes += entry->bytes;
	replace_entry(cgroups, place, TAKE(entry));
	return 0;
}

/* Names are taken as soon as they appear: by the time a sample asks, the container and its files may be gone. */
static void refresh_names(struct cgroups *cgroups)
{
	cgroups->renamed_ns = clock_monotonic_ns();
	if (!cgroup_names_refresh(cgroups->names) || !cgroups->names_lacking)
		return;

	cgroups->names_lacking = false;
	TABLE_FOREACH(struct entry *, place, &cgroups->entries) {
		if (!(*place)->lacks_container_name && !(*place)->lacks_pod_name)
			continue;

		struct entry *entry = label_path(cgroups, (*place)->labels.path, *place);
		uint64_t used_at = (*place)->used_at;
		if (entry)
			replace_entry(cgroups, place, entry);
		(*place)->used_at = used_at;
	}
}

struct search {
	struct cgroups *cgroups;
	uint64_t wanted_id;
};

static int remember_if_room(uint64_t id, const char *path, void *context)
{
	const struct search *search = context;
	if (id != search->wanted_id && search->cgroups->bytes > MAX_CACHE_BYTES / 2)
		return 0;
	return remember(search->cgroups, id, path);
}

static int walk_for(struct cgroups *cgroups, uint64_t id)
{
	uint64_t start_ns = clock_monotonic_ns();
	if (!rate_limit_allows(&cgroups->walks, start_ns, WALK_ALLOWANCE_NS))
		return -EAGAIN;

	uint64_t start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	refresh_names(cgroups);
	int err = cgroup_tree_walk(cgroups->root_fd, remember_if_room, &(struct search){ cgroups, id });
	rate_limit_charge(&cgroups->walks, start_ns,
			  (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns) * WALK_TIME_DIVISOR);
	return err;
}

int cgroups_new(const struct cgroup_places *places, struct cgroups **ret, struct problem *problem)
{
	const struct cgroup_places chosen = places ? *places : (struct cgroup_places){ 0 };
	CLEANUP(close) int root_fd = cgroup_tree_open(chosen.cgroupfs, problem);
	if (root_fd < 0 && chosen.cgroupfs)
		return root_fd;

	CLEANUP(cgroups_free) struct cgroups *cgroups = malloc(sizeof(*cgroups));
	if (cgroups)
		*cgroups =
			(struct cgroups){ .root_fd = TAKE_FD(root_fd), .entries = TABLE_OF(uint64_t, struct entry *) };

	int err = cgroups ? cgroup_names_new(&chosen, &cgroups->names) ?: walk_for(cgroups, 0) : -ENOMEM;
	if (err)
		return problem_set(problem, err, "cannot read the cgroups: %s", strerror(-err));

	*ret = TAKE(cgroups);
	return 0;
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;

	evict(cgroups, 0, 0);
	table_release(&cgroups->entries);
	cgroup_names_free(cgroups->names);
	close_cleanup(&cgroups->root_fd);
	free(cgroups->mount_prefix);
	free(cgroups);
}

void cgroups_trim(struct cgroups *cgroups)
{
	evict(cgroups, MAX_CACHE_BYTES / 16, 0);
}

static int need_root(const struct cgroups *cgroups, struct problem *problem)
{
	if (cgroups->root_fd >= 0)
		return cgroups->root_fd;
	return problem_set(problem, -ENODEV,
			   "no cgroup v2 hierarchy is mounted; mount one (mount -t cgroup2 none DIR), or use -p");
}

static bool parent_exists(int root_fd, const char *path)
{
	CLEANUP(free) char *parent = strndup(path, strrchr(path, '/') - path);
	return parent && parent[0] && cgroup_tree_id(root_fd, parent);
}

/* Where the node is itself a container, its mount shows only a subtree: some tail of the path is the same cgroup there.
 * If the cgroup is gone already, the longest tail whose parent exists is the best guess. */
static const char *find_tail(struct cgroups *cgroups, uint64_t id, const char *path)
{
	const char *guess = NULL;
	if (cgroups->root_fd < 0 || cgroup_tree_id(cgroups->root_fd, "/") == REAL_ROOT_ID)
		return path;

	for (const char *tail = strchr(path, '/'); tail; tail = strchr(tail + 1, '/')) {
		if (cgroup_tree_id(cgroups->root_fd, tail) == id) {
			cgroups->mount_prefix = strndup(path, tail - path);
			return tail;
		}
		if (!guess && tail != path && parent_exists(cgroups->root_fd, tail))
			guess = tail;
	}
	return guess;
}

/* NULL if it lies outside the mount. */
static const char *path_in_mount(struct cgroups *cgroups, uint64_t id, const char *path)
{
	if (!cgroups->mount_prefix)
		return find_tail(cgroups, id, path);

	size_t length = strlen(cgroups->mount_prefix);
	return !strncmp(path, cgroups->mount_prefix, length) && path[length] == '/' ? path + length : NULL;
}

int cgroups_note_created(struct cgroups *cgroups, uint64_t id, const char *path)
{
	struct cgroup_path parsed = cgroup_path_parse(path);
	if (parsed.container_id[0] || parsed.pod_uid[0])
		refresh_names(cgroups);

	const char *inside = path_in_mount(cgroups, id, path);
	if (inside)
		return remember(cgroups, id, inside);

	char outside[PATH_MAX];
	snprintf(outside, sizeof(outside), CGROUP_OUTSIDE "%s", path);
	return remember(cgroups, id, outside);
}

struct cgroup_labels cgroups_find(struct cgroups *cgroups, uint64_t id)
{
	if (cgroups->names_lacking && clock_monotonic_ns() - cgroups->renamed_ns > RENAME_PAUSE_NS)
		refresh_names(cgroups);

	struct entry *entry = find_entry(cgroups, id);
	if (!entry && id && !walk_for(cgroups, id) && !remember(cgroups, id, NULL))
		entry = find_entry(cgroups, id);
	if (!entry)
		return (struct cgroup_labels){ 0 };

	entry->used_at = cgroups->added_bytes;
	return entry->labels;
}

int cgroups_resolve_path(struct cgroups *cgroups, const char *path, uint64_t *ret_id, struct problem *problem)
{
	int root_fd = need_root(cgroups, problem);
	return root_fd < 0 ? root_fd : cgroup_tree_resolve(root_fd, path, ret_id, problem);
}

struct relay {
	struct cgroups *cgroups;
	cgroups_visitor *visitor;
	void *context;
};

static int relay_labels(uint64_t id, const char *path, void *context)
{
	const struct relay *relay = context;
	return remember(relay->cgroups, id, path)
		       ?: relay->visitor(id, &find_entry(relay->cgroups, id)->labels, relay->context);
}

int cgroups_walk(struct cgroups *cgroups, cgroups_visitor *visitor, void *context, struct problem *problem)
{
	int root_fd = need_root(cgroups, problem);
	if (root_fd < 0)
		return root_fd;

	refresh_names(cgroups);
	int err = cgroup_tree_walk(root_fd, relay_labels, &(struct relay){ cgroups, visitor, context });
	return err ? problem_set(problem, err, "cannot read the cgroups: %s", strerror(-err)) : 0;
}
