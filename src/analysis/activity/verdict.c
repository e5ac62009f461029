#include "analysis/activity/verdict.h"

#include <string.h>

static const char *const activity_names[ACTIVITY_COUNT] = {
	[ACTIVITY_RUNNING] = "running",
	[ACTIVITY_STALLED] = "stalled",
	[ACTIVITY_IDLE] = "idle",
};

static const struct {
	enum activity activity;
	const char *name;
	const char *sentence;
} evidences[EVIDENCE_COUNT] = {
	[EVIDENCE_NONE] = { ACTIVITY_NONE, NULL, "the profile says so" },
	[EVIDENCE_ON_CPU] = { ACTIVITY_RUNNING, NULL, "the thread was on a CPU" },
	[EVIDENCE_BUSY_IN] = { ACTIVITY_STALLED, "busy-in", "a frame matches --busy-in" },
	[EVIDENCE_REASON] = { ACTIVITY_STALLED, "reason", "only a thread that has work waits for this reason" },
	[EVIDENCE_OUTGOING] = { ACTIVITY_STALLED, "outgoing", "it waits to send, or for a peer that it called" },
	[EVIDENCE_BESIDE_WORK] = { ACTIVITY_STALLED, "beside-work",
				   "its branch of the thread's loop also does the work" },
	[EVIDENCE_SECOND_WAIT] = { ACTIVITY_STALLED, "second-wait",
				   "the thread's loop waits for work in another place" },
	[EVIDENCE_INSIDE_WORK] = { ACTIVITY_STALLED, "inside-work",
				   "it is in code that this program runs only when it has work" },
	[EVIDENCE_NAME] = { ACTIVITY_STALLED, "name", "a function's name says that it waits for a lock or a result" },
	[EVIDENCE_DOUBT] = { ACTIVITY_STALLED, "doubt", "nothing shows that it waits for work" },
	[EVIDENCE_IDLE_IN] = { ACTIVITY_IDLE, "idle-in", "a frame matches --idle-in" },
	[EVIDENCE_INCOMING] = { ACTIVITY_IDLE, "incoming", "it waits for a connection, or a client's next request" },
	[EVIDENCE_KNOWN_FRAME] = { ACTIVITY_IDLE, "known-frame", "a well-known runtime or pool waits for work there" },
	[EVIDENCE_NO_APPLICATION] = { ACTIVITY_IDLE, "no-application",
				      "it is a runtime's or the kernel's own thread, between tasks" },
	[EVIDENCE_ASLEEP] = { ACTIVITY_IDLE, "asleep", "the thread did nothing else in the window" },
	[EVIDENCE_LOOP] = { ACTIVITY_IDLE, "loop", "the thread's loop waits there, apart from its work" },
	[EVIDENCE_OUTSIDE_LOOP] = { ACTIVITY_IDLE, "outside-loop",
				    "it waits once, as for a start or for other threads to end" },
};

const char *activity_name(enum activity activity)
{
	return activity_names[activity];
}

enum activity activity_find(const char *name)
{
	for (enum activity activity = ACTIVITY_RUNNING; name && activity < ACTIVITY_COUNT; activity++)
		if (strcmp(activity_names[activity], name) == 0)
			return activity;
	return ACTIVITY_NONE;
}

enum activity evidence_activity(enum evidence evidence)
{
	return evidences[evidence].activity;
}

const char *evidence_name(enum evidence evidence)
{
	return evidences[evidence].name;
}

enum evidence evidence_find(const char *name)
{
	for (enum evidence evidence = 0; name && evidence < EVIDENCE_COUNT; evidence++)
		if (evidences[evidence].name && strcmp(evidences[evidence].name, name) == 0)
			return evidence;
	return EVIDENCE_NONE;
}

const char *evidence_sentence(enum evidence evidence)
{
	return evidences[evidence].sentence;
}
