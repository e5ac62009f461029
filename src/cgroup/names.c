#include "cgroup/names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"

#define USUAL_LOGS "/var/log"
#define USUAL_STATE "/var/lib"
#define PODMAN_FOLDER "containers/storage/overlay-containers/"
#define LOG_SUFFIX ".log"
#define MAX_JSON_BYTES (4 * MIB)
#define MAX_LIST_ENTRIES 16384
/* File times are coarse: a change this soon after the last may leave the same time. */
#define SETTLED_NS (20 * NS_PER_MS)

/* One file or folder that lists names, by the number that `strings` gave to the container's ID or the pod's UID. */
struct list {
	char *path;
	uint64_t stamp;
	struct intern strings;
	struct table labels;
};

static int read_pod_logs(struct list *list);
static int read_container_logs(struct list *list);
static int read_podman(struct list *list);

static const struct {
	bool among_logs;
	const char *path;
	int (*read)(struct list *list);
} sources[] = {
	{ true, "containers", read_container_logs },
	{ true, "pods", read_pod_logs },
	{ false, PODMAN_FOLDER "containers.json", read_podman },
	{ false, PODMAN_FOLDER "volatile-containers.json", read_podman },
};

struct cgroup_names {
	struct list lists[LENGTH(sources)];
	char *docker_folder;
	char docker_name[NAME_MAX + 1];
};

static char *join(const char *folder, const char *name)
{
	char *path;
	return asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path;
}

int cgroup_names_new(const struct cgroup_places *places, struct cgroup_names **ret)
{
	CLEANUP(cgroup_names_free) struct cgroup_names *names = calloc(1, sizeof(*names));
	if (!names)
		return -ENOMEM;

	const char *logs = places->logs ?: USUAL_LOGS, *state = places->state ?: USUAL_STATE;
	for (size_t i = 0; i < LENGTH(sources); i++) {
		names->lists[i].labels = TABLE_OF(uint32_t, struct cgroup_labels);
		names->lists[i].path = join(sources[i].among_logs ? logs : state, sources[i].path);
		if (!names->lists[i].path)
			return -ENOMEM;
	}
	names->docker_folder = join(state, "docker/containers");
	if (!names->docker_folder)
		return -ENOMEM;

	*ret = TAKE(names);
	return 0;
}

static void clear(struct list *list)
{
	intern_release(&list->strings);
	table_release(&list->labels);
	list->strings = (struct intern){ 0 };
}

void cgroup_names_free(struct cgroup_names *names)
{
	if (!names)
		return;

	for (size_t i = 0; i < LENGTH(sources); i++) {
		clear(&names->lists[i]);
		free(names->lists[i].path);
	}
	free(names->docker_folder);
	free(names);
}

static bool keep(struct list *list, const char **text)
{
	if (!*text)
		return true;
	*text = intern_string(&list->strings, *text);
	return *text;
}

static int add(struct list *list, const char *key, struct cgroup_labels labels)
{
	uint32_t id;
	if (list->labels.count == MAX_LIST_ENTRIES)
		return 0;
	if (intern_add(&list->strings, key, strlen(key), &id) || !keep(list, &labels.container) ||
	    !keep(list, &labels.pod) || !keep(list, &labels.namespace))
		return -ENOMEM;

	struct cgroup_labels *place = table_insert(&list->labels, &id, NULL);
	if (!place)
		return -ENOMEM;
	*place = labels;
	return 0;
}

/* No Kubernetes name holds an underscore, so kubelet joins three of them with it. */
static int read_triples(struct list *list, int (*add_triple)(struct list *list, char *first, char *second, char *third))
{
	CLEANUP(closedir) DIR *entries = opendir(list->path);
	if (!entries)
		return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno : 0;

	int err = 0;
	for (struct dirent *entry; !err && (entry = readdir(entries));) {
		char *rest = entry->d_name, *first = strsep(&rest, "_"), *second = strsep(&rest, "_");
		if (rest && first[0] && second[0])
			err = add_triple(list, first, second, rest);
	}
	return err;
}

/* NAMESPACE_POD_UID */
static int add_pod_log(struct list *list, char *namespace, char *pod, char *uid)
{
	return add(list, uid, (struct cgroup_labels){ .pod = pod, .namespace = namespace });
}

/* POD_NAMESPACE_CONTAINER-ID.log */
static int add_container_log(struct list *list, char *pod, char *namespace, char *container)
{
	char *dash = strrchr(container, '-');
	if (!dash || dash == container || !text_ends_with(dash, LOG_SUFFIX))
		return 0;

	dash[strlen(dash) - strlen(LOG_SUFFIX)] = '\0';
	*dash = '\0';
	return add(list, dash + 1,
		   (struct cgroup_labels){ .container = container, .pod = pod, .namespace = namespace });
}

static int read_pod_logs(struct list *list)
{
	return read_triples(list, add_pod_log);
}

static int read_container_logs(struct list *list)
{
	return read_triples(list, add_container_log);
}

static json_t *load_json(const char *path)
{
	struct stat status;
	CLEANUP(close) int fd = file_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status);
	CLEANUP(fclose) FILE *stream = fd < 0 || (size_t)status.st_size > MAX_JSON_BYTES ? NULL : fdopen(fd, "r");
	if (!stream)
		return NULL;

	TAKE_FD(fd);
	return json_loadf(stream, 0, NULL);
}

static int read_podman(struct list *list)
{
	CLEANUP(json_decref) json_t *containers = load_json(list->path);
	int err = 0;
	for (size_t i = 0; !err && i < json_array_size(containers); i++) {
		const json_t *container = json_array_get(containers, i);
		const char *id = json_string_value(json_object_get(container, "id"));
		const char *name = json_string_value(json_array_get(json_object_get(container, "names"), 0));
		if (id && name)
			err = add(list, id, (struct cgroup_labels){ .container = name });
	}
	return err;
}

static const char *read_docker_name(struct cgroup_names *names, const char *id)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s/config.v2.json", names->docker_folder, id);
	CLEANUP(json_decref) json_t *config = load_json(path);
	const char *name = json_string_value(json_object_get(config, "Name")) ?: "";
	snprintf(names->docker_name, sizeof(names->docker_name), "%s", name + (name[0] == '/'));
	return names->docker_name[0] ? names->docker_name : NULL;
}

/* Equal stamps mean that nothing has changed. 0: it is not there. */
static uint64_t take_stamp(const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return 0;

	uint64_t now_ns = clock_wall_ns(), changed_ns = clock_from_timespec(status.st_ctim);
	uint64_t facts[] = { status.st_ino, status.st_size, changed_ns, now_ns - changed_ns < SETTLED_NS ? now_ns : 0 };
	return hash_bytes(facts, sizeof(facts));
}

bool cgroup_names_refresh(struct cgroup_names *names)
{
	bool changed = false;
	for (size_t i = 0; i < LENGTH(sources); i++) {
		struct list *list = &names->lists[i];
		uint64_t stamp = take_stamp(list->path);
		if (stamp == list->stamp)
			continue;

		clear(list);
		list->stamp = sources[i].read(list) ? ~stamp : stamp;
		changed = true;
	}
	return changed;
}

static struct cgroup_labels find(const struct cgroup_names *names, const char *key)
{
	for (size_t i = 0; key[0] && i < LENGTH(sources); i++) {
		uint32_t id;
		const struct list *list = &names->lists[i];
		const struct cgroup_labels *labels =
			intern_find(&list->strings, key, strlen(key), &id) ? table_find(&list->labels, &id) : NULL;
		if (labels)
			return *labels;
	}
	return (struct cgroup_labels){ 0 };
}

struct cgroup_labels cgroup_names_find(struct cgroup_names *names, const struct cgroup_path *path)
{
	struct cgroup_labels labels = find(names, path->container_id);
	if (labels.pod)
		return labels;

	/* In a pod, the runtime's own name for a container is a long one made up for kubelet. */
	if (path->pod_uid[0])
		return find(names, path->pod_uid);
	if (!labels.container && path->container_id[0])
		labels.container = read_docker_name(names, path->container_id);
	return labels;
}
