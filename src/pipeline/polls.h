/* Charges the waits that runtimes find by polling, to the goroutines kind. Tasks count where they were last seen, so
 * every moment up to a cut can be charged with no further reading. */
#pragma once

#include "account/accounts.h"
#include "resolve/resolver.h"
#include "store/metadata.h"

struct polls {
	struct resolver *resolver;
	struct accounts *accounts;
	/* A PID to its struct polled, for every target. */
	struct table processes;
};

void polls_init(struct polls *polls, struct resolver *resolver, struct accounts *accounts);
void polls_release(struct polls *polls);

/* A poll has no record from the kernel, so it takes its labels from the process's others. */
void polls_see(struct polls *polls, uint32_t pid, uint64_t cgroup_id, const char name[NAME_BYTES]);

/* Blocks. Looks for a runtime in a process that may never run. */
void polls_prepare(struct polls *polls, uint32_t pid);

/* Blocks. Charges the time up to now. Call it before each poll. */
void polls_charge(struct polls *polls, const struct process *process);

/* Before the oldest window is taken; it does not block. If the kind was not asked for, the window gets it only where it
 * has weight. metadata may be NULL. */
void polls_end_window(struct polls *polls, struct metadata *metadata);
