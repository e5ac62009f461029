/* The way to one process's perf map: who the process is, where its /tmp is, and its JVM if that may be asked.
 * Opening and polling touch the process, and belong on a worker; so does freeing, if its file is open. */
#pragma once

#include "runtime/hotspot/attach.h"
#include "runtime/perf_map/file.h"

#define JIT_SOURCE_ROOTS 4

struct jit_source {
	uint32_t pid;
	/* Threads and processes that may have its root, its own first; 0 where there is none. */
	uint32_t roots[JIT_SOURCE_ROOTS];

	bool has_ended; /* set by the caller: the PID may be another's by now */
	bool is_identified;
	dev_t tmp_device;
	ino_t tmp_inode;
	struct jit_file file;

	/* Set by the caller; cleared once the JVM has answered or refused. */
	bool asks_jvm;
	uint64_t patience_ns;
	struct jvm jvm;
	int jvm_error;
	struct problem jvm_problem;

	/* What the last poll read. */
	struct jit_chunk chunk;
};

/* NULL without memory. */
struct jit_source *jit_source_new(uint32_t pid);

/* These three have the form of an access_job's. */
void jit_source_free(void *data);
int jit_source_open(void *data);
int jit_source_poll(void *data);
