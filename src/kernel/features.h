/* What this kernel offers and allows, found by trying rather than by version. */
#pragma once

#include <stdbool.h>

#include "base/log.h"

enum resume_hook {
	RESUME_TRACEPOINT,
	RESUME_FENTRY,
	RESUME_KPROBE,
	RESUME_NONE,
};

struct btf;

struct features {
	/* Megabytes, so they are given up as soon as they have served. */
	struct btf *types;
	/* Those that are online. */
	unsigned cpu_count;
	bool has_resume_hook[RESUME_NONE];
	/* The name under which a kprobe finds the end of a switch. */
	const char *resume_symbol;
	/* The scheduler keeps each task's run-queue delay, so that wake-ups need no hook. */
	bool has_sched_info;
	bool has_contention_hooks;
	bool has_uprobe_links;
	bool are_kprobes_forbidden;
	/* Reading user memory from an interrupt can freeze it. */
	bool can_freeze;
};

/* Fails, with the cause and the cure, where nothing can be recorded. Without `thorough` it stops at the first
 * resume hook that works. */
int features_probe(bool thorough, struct features *ret, struct problem *problem);
void features_release_cleanup(struct features *features);

/* From uname's release and version. */
bool features_can_freeze(const char *release, const char *version);

bool features_has_capability(int capability);

/* Says why perf_event_open() failed with err, and returns it. */
int features_explain_perf_error(int err, const char *what, struct problem *problem);
