/* Asks a HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. It blocks: call it on a worker.
 *
 * A JVM opens its attach socket only on SIGQUIT, which ends most other programs, and makes a JVM that will not attach
 * print its threads. So the signal goes only to a process that shows it will take it the right way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "runtime/hotspot/layout.h"

struct jvm {
	pid_t pid;
	pid_t inner_pid;
	uid_t uid;
	int proc_fd; /* /proc/PID, which cannot come to mean another process */
	int tmp_fd;  /* its own /tmp */
	struct hotspot_tables tables;

	bool was_signalled;
	int answer_fd; /* starts as -1; the caller closes it at the end */
};

/* -EINPROGRESS: there was no answer within patience_ns; call again. -EAGAIN: the JVM is starting, stopped or ending.
 * Other failures will last, and fill in problem. */
int jvm_request_map(struct jvm *jvm, uint64_t patience_ns, struct problem *problem);
