/* Follows a process's perf-PID.map as it grows or is written anew. It can block: call it on a worker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/units.h"
#include "runtime/perf_map/pace.h"

#define JIT_FILE_CHUNK_BYTES MIB
/* Further behind than this, the older part is skipped. */
#define JIT_FILE_MAX_BACKLOG_BYTES (64 * MIB)

enum jit_file_state {
	JIT_FILE_ABSENT,
	JIT_FILE_NOT_REGULAR,
	JIT_FILE_FOREIGN, /* not owned by the process's user */
	JIT_FILE_STALE,   /* last written before the process began */
	JIT_FILE_UNREADABLE,
	JIT_FILE_OUTDATED, /* it was rewritten, and it is too soon to read all of it again */
	JIT_FILE_READ,
};

struct jit_file {
	/* Set by the caller. */
	pid_t inner_pid;
	uid_t uid;
	uint64_t process_start_wall_ns;
	bool is_snapshot; /* each write replaces all of it, as a JVM's does */

	enum jit_file_state state;
	int fd; /* starts as -1. It stays open, for the lines that a container writes just before it goes. */
	uint64_t offset;
	uint64_t modified_ns;
	uint64_t tail_hash;
	struct read_pace pace;
};

struct jit_chunk {
	char *bytes; /* the caller frees it */
	size_t size;
	uint64_t written_ns; /* the file's last change, on the monotonic clock */
	bool restarts;       /* it does not follow on from the last chunk */
	bool skips;          /* and starts in the middle of the file */
	bool has_more;
};

/* Opens the file that has the name now, unless that is open already. Reading does so too. */
void jit_file_open(struct jit_file *file, int tmp_fd);

/* Reads what is new. tmp_fd is the process's /tmp, or -1 if that can no longer be reached. */
struct jit_chunk jit_file_read(struct jit_file *file, int tmp_fd);
