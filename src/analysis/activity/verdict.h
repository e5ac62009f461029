/* Whether a thread was running, stalled or idle, and how that is known. Both are labels. */
#pragma once

enum activity {
	/* For weight that was lost. */
	ACTIVITY_NONE,
	ACTIVITY_RUNNING,
	/* Held up in the middle of work. */
	ACTIVITY_STALLED,
	/* Waiting for work. */
	ACTIVITY_IDLE,
	ACTIVITY_COUNT,
};

/* NULL for ACTIVITY_NONE, and the other way round. */
const char *activity_name(enum activity activity);
enum activity activity_find(const char *name);

/* Each implies a verdict. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_ON_CPU,

	EVIDENCE_BUSY_IN,
	EVIDENCE_REASON,
	EVIDENCE_OUTGOING,
	EVIDENCE_BESIDE_WORK,
	EVIDENCE_SECOND_WAIT,
	EVIDENCE_INSIDE_WORK,
	EVIDENCE_NAME,
	EVIDENCE_DOUBT,

	EVIDENCE_IDLE_IN,
	EVIDENCE_INCOMING,
	EVIDENCE_KNOWN_FRAME,
	EVIDENCE_NO_APPLICATION,
	EVIDENCE_ASLEEP,
	EVIDENCE_LOOP,
	EVIDENCE_OUTSIDE_LOOP,
	EVIDENCE_COUNT,
};

enum activity evidence_activity(enum evidence evidence);
/* The label's value; NULL for the first two. */
const char *evidence_name(enum evidence evidence);
enum evidence evidence_find(const char *name);
/* A clause that can follow "because". */
const char *evidence_sentence(enum evidence evidence);
