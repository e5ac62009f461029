/* The processes whose end ends the recording: those of -p and -L, or a command that is started here. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "kernel/programs.h"
#include "options/options.h"

struct watched {
	pid_t id;
	/* A pidfd; or for a thread, its directory in /proc. -1 once it has ended. */
	int fd;
};

struct exit_watch {
	ARRAY(struct watched) watched;
	bool are_threads;
	/* --children: the recording lasts until the descendants have ended too. */
	bool follows_descendants;
	/* The command, which waits for exit_watch_release_command(). */
	pid_t command_pid;
	int command_socket;
	char program[PATH_MAX];
};

/* Checks that the targets live, or forks the command. Call it before any thread is started or limit changed.
 * `signals` is the mask that the command gets. */
int exit_watch_init(struct exit_watch *exits, const struct options *options, const sigset_t *signals,
		    struct problem *problem);
void exit_watch_release(struct exit_watch *exits);

/* Returns once the command's exec has succeeded or failed. */
int exit_watch_release_command(struct exit_watch *exits, const char *name, struct problem *problem);

/* Drops those that have ended from the kernel's set. Returns whether there were some and none is left. */
bool exit_watch_have_ended(struct exit_watch *exits, struct programs *programs);

/* The exit status to pass on. A command that is still running is sent the signal, and then counts as 0. */
int exit_watch_finish_command(struct exit_watch *exits, int signal_number);
