/* The processes whose end ends the recording: those of -p and -L, or a command that is started here. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "ebprofd/options.h"
#include "kernel/probes.h"

struct watched {
	pid_t id;
	/* A pidfd; or for a thread, its directory in /proc. -1 once it has ended. */
	int fd;
};

struct targets {
	ARRAY(struct watched) watched;
	bool are_threads;
	/* The command, which waits for targets_release_command(). */
	pid_t command_pid;
	int command_socket;
	char program[PATH_MAX];
};

/* Checks that the targets live, or forks the command. Call it before any thread is started or limit changed.
 * `signals` is the mask that the command gets. */
int targets_init(struct targets *targets, const struct options *options, const sigset_t *signals,
		 struct problem *problem);
void targets_release(struct targets *targets);

/* Returns once the command's exec has succeeded or failed. */
int targets_release_command(struct targets *targets, const char *name, struct problem *problem);

/* Drops those that have ended from the kernel's set. Returns whether there were some and none is left. */
bool targets_have_ended(struct targets *targets, struct probes *probes);

/* The exit status to pass on. A command that is still running is sent the signal, and then counts as 0. */
int targets_finish_command(struct targets *targets, int signal_number);
