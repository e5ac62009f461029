/* The Python frames of all of a process's threads at one moment.
 *
 * An interpreter that shuts down frees the frames of its daemon threads while they sleep, so when the exit wakes them
 * there are none to read. A snapshot taken during such a wait has exactly the frames that the thread slept in. */
#pragma once

#include "process/process.h"
#include "runtime/python/record.h"
#include "target/io.h"

struct python_snapshot;

/* NULL if it could not be read, or the process has a single thread. */
struct python_snapshot *python_snapshot_take(struct target_io *io, const struct process *process,
					     const struct python_process *python);
void python_snapshot_free(struct python_snapshot *snapshot);

/* Ends with PYTHON_END_NO_FRAMES unless the thread is in it, and it was taken wholly within the wait.
 * snapshot may be NULL. */
struct python_record python_snapshot_find(const struct python_snapshot *snapshot, uint64_t thread_pointer,
					  uint64_t wait_start_ns, uint64_t wait_end_ns);
