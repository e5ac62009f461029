#include "profile/labels.h"

#include <stdio.h>
#include <string.h>

const char *const label_names[LABEL_COUNT + 1] = {
	[LABEL_PROCESS] = "process",   [LABEL_THREAD] = "thread",
	[LABEL_PID] = "pid",           [LABEL_TID] = "tid",
	[LABEL_CMDLINE] = "cmdline",   [LABEL_CGROUP] = "cgroup",
	[LABEL_UNIT] = "unit",         [LABEL_CONTAINER] = "container",
	[LABEL_POD] = "pod",           [LABEL_NAMESPACE] = "namespace",
	[LABEL_STATE] = "state",       [LABEL_REASON] = "reason",
	[LABEL_OBJECT] = "object",     [LABEL_SOCKET] = "socket",
	[LABEL_ACTIVITY] = "activity", [LABEL_EVIDENCE] = "evidence",
	[LABEL_HOST] = "host",
};

static const char *const reason_names[REASON_COUNT] = {
	[REASON_CPU] = "cpu",         [REASON_THROTTLED] = "throttled",
	[REASON_LOCK] = "lock",       [REASON_DISK] = "disk",
	[REASON_NETWORK] = "network", [REASON_PIPE] = "pipe",
	[REASON_CHILD] = "child",     [REASON_TIMER] = "timer",
	[REASON_EVENT] = "event",     [REASON_MEMORY] = "memory",
	[REASON_GC] = "gc",           [REASON_GIL] = "gil",
	[REASON_STOPPED] = "stopped", [REASON_OTHER] = "other",
};

static const char *const socket_role_names[SOCKET_ROLE_COUNT] = {
	[SOCKET_DIALLED] = "dialled",
	[SOCKET_ACCEPTED] = "accepted",
	[SOCKET_LISTENING] = "listening",
	[SOCKET_PAIRED] = "paired",
};

static unsigned find_name(const char *const *names, unsigned count, const char *name, unsigned otherwise)
{
	for (unsigned i = 0; name && i < count; i++)
		if (names[i] && strcmp(names[i], name) == 0)
			return i;
	return otherwise;
}

enum label_id label_find(const char *name)
{
	return find_name(label_names, LABEL_COUNT, name, LABEL_COUNT);
}

bool label_is_steady(enum label_id label)
{
	return label == LABEL_PROCESS || label == LABEL_UNIT || label == LABEL_CONTAINER || label == LABEL_POD ||
	       label == LABEL_NAMESPACE || label == LABEL_STATE || label == LABEL_REASON || label == LABEL_ACTIVITY;
}

struct label_list label_list(void)
{
	struct label_list list = { "" };

	for (enum label_id label = 0; label < LABEL_COUNT; label++) {
		size_t length = strlen(list.text);
		const char *separator = label == LABEL_COUNT - 1 ? " and " : ", ";
		snprintf(list.text + length, sizeof(list.text) - length, "%s%s", label ? separator : "",
			 label_names[label]);
	}
	return list;
}

const char *reason_name(enum wait_reason reason)
{
	return reason_names[reason];
}

enum wait_reason reason_find(const char *name)
{
	return find_name(reason_names, REASON_COUNT, name, REASON_NONE);
}

const char *socket_role_name(enum socket_role role)
{
	return socket_role_names[role];
}

enum socket_role socket_role_find(const char *name)
{
	return find_name(socket_role_names, SOCKET_ROLE_COUNT, name, SOCKET_NONE);
}
