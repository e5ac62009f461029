/* The labels that ebprofd gives its samples, and the words of those that have a fixed set of values. */
#pragma once

#include <stdbool.h>

enum label_id {
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_PID,
	LABEL_TID,
	LABEL_CMDLINE,
	LABEL_CGROUP,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_POD,
	LABEL_NAMESPACE,
	LABEL_STATE,
	LABEL_ACTIVITY,
	LABEL_EVIDENCE,
	LABEL_REASON,
	LABEL_OBJECT,
	LABEL_SOCKET,
	/* It is taken from the description, until profiles of several hosts are summed. */
	LABEL_HOST,
	LABEL_COUNT,
};

/* By enum label_id, ending in NULL. */
extern const char *const label_names[LABEL_COUNT + 1];

/* LABEL_COUNT if there is none of that name. */
enum label_id label_find(const char *name);

/* Whether it has few values, which stay the same when a process restarts. Only such labels suit a store that keeps a
 * series for each set of values. */
bool label_is_steady(enum label_id label);

struct label_list {
	char text[256];
};

/* For messages: "process, thread, ... and socket". */
struct label_list label_list(void);

/* Why a thread waited. */
enum wait_reason {
	/* It was running, or the profile does not say. */
	REASON_NONE,
	REASON_CPU,
	REASON_THROTTLED,
	REASON_LOCK,
	REASON_DISK,
	REASON_NETWORK,
	REASON_PIPE,
	REASON_CHILD,
	REASON_TIMER,
	REASON_EVENT,
	REASON_MEMORY,
	REASON_GC,
	REASON_GIL,
	REASON_STOPPED,
	REASON_OTHER,
	REASON_COUNT,
};

/* NULL for REASON_NONE. */
const char *reason_name(enum wait_reason reason);
/* REASON_NONE if the name is NULL or unknown. */
enum wait_reason reason_find(const char *name);

/* How a process came by a socket. */
enum socket_role {
	SOCKET_NONE,
	/* It connected to a peer, so it is the client. */
	SOCKET_DIALLED,
	SOCKET_ACCEPTED,
	/* It takes connections, or datagrams from anyone. */
	SOCKET_LISTENING,
	/* From socketpair(). */
	SOCKET_PAIRED,
	SOCKET_ROLE_COUNT,
};

/* NULL for SOCKET_NONE. */
const char *socket_role_name(enum socket_role role);
/* SOCKET_NONE if the name is NULL or unknown. */
enum socket_role socket_role_find(const char *name);

/* The `object` or `cmdline` of a sample, once its process has had too many different ones. */
#define LABEL_OVERFLOW "[other]"
