#include "cgroup/path.h"

#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define STATIC_POD_UID_LENGTH 32
#define POD_MARK "pod"
#define SERVICE ".service"
#define SCOPE ".scope"
#define SLICE ".slice"

static const char *const unit_suffixes[] = { SERVICE, SCOPE, ".socket", ".mount", ".swap" };

struct component {
	char text[NAME_MAX + 1];
};

/* One that is longer than any real name comes out empty. */
static bool next_component(const char **path, struct component *ret)
{
	*path += strspn(*path, "/");
	size_t length = strcspn(*path, "/");
	size_t kept = length < sizeof(ret->text) ? length : 0;
	memcpy(ret->text, *path, kept);
	ret->text[kept] = '\0';
	*path += length;
	return length > 0;
}

/* systemd puts '_' before a name that could clash with a controller's files. */
static const char *unit_in(const struct component *component)
{
	const char *name = component->text + (component->text[0] == '_');
	for (size_t i = 0; i < LENGTH(unit_suffixes); i++)
		if (text_ends_with(name, unit_suffixes[i]) && strlen(name) > strlen(unit_suffixes[i]))
			return name;
	return NULL;
}

/* "ID", "docker-ID.scope", "libpod-payload-ID", "NAME.slice:cri-containerd:ID". conmon watches from outside. */
static const char *container_id_in(const struct component *component)
{
	const char *text = component->text;
	size_t length = strlen(text) - (text_ends_with(text, SCOPE) ? strlen(SCOPE) : 0);
	if (length < CGROUP_CONTAINER_ID_LENGTH || strstr(text, "conmon-"))
		return NULL;

	const char *id = text + length - CGROUP_CONTAINER_ID_LENGTH;
	bool apart = id == text || id[-1] == '-' || id[-1] == ':';
	return apart && strspn(id, HEX_DIGITS) == CGROUP_CONTAINER_ID_LENGTH ? id : NULL;
}

/* "podUID" or "kubepods-burstable-podUID.slice", where the UID's dashes have become underscores. */
static bool find_pod_uid(const struct component *component, char ret[CGROUP_POD_UID_LENGTH + 1])
{
	const char *text = component->text;
	for (const char *mark = strstr(text, POD_MARK); mark; mark = strstr(mark + 1, POD_MARK)) {
		const char *uid = mark + strlen(POD_MARK);
		size_t length = strspn(uid, HEX_DIGITS "-_");
		if ((mark != text && mark[-1] != '-') || (uid[length] && !text_starts_with(uid + length, SLICE)) ||
		    (length != CGROUP_POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH))
			continue;

		for (size_t i = 0; i < length; i++)
			ret[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
		ret[length] = '\0';
		return true;
	}
	return false;
}

struct cgroup_path cgroup_path_parse(const char *path)
{
	struct cgroup_path parsed = { 0 };
	for (struct component component; next_component(&path, &component);) {
		/* What lies above a pod is its node, which may be a container too. */
		if (find_pod_uid(&component, parsed.pod_uid))
			parsed.container_id[0] = parsed.unit[0] = '\0';

		const char *unit = unit_in(&component), *id = container_id_in(&component);
		if (unit)
			memcpy(parsed.unit, unit, strlen(unit) + 1);
		if (id && !(parsed.pod_uid[0] && parsed.container_id[0]))
			memcpy(parsed.container_id, id, CGROUP_CONTAINER_ID_LENGTH);
	}
	return parsed;
}

bool cgroup_path_in_unit(const char *path, const char *name)
{
	char service[sizeof(struct component) + sizeof(SERVICE)];
	snprintf(service, sizeof(service), "%.*s" SERVICE, NAME_MAX + 1, name);

	for (struct component component; next_component(&path, &component);) {
		const char *unit = text_ends_with(component.text, SLICE) ? component.text : unit_in(&component);
		if (unit && (!fnmatch(name, unit, FNM_NOESCAPE) || !fnmatch(service, unit, FNM_NOESCAPE)))
			return true;
	}
	return false;
}
