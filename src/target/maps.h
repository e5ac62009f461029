/* What /proc says of a process's mappings, and whether the process is still there. */
#pragma once

#include "process/mapping.h"
#include "target/io.h"

/* The executable mappings, read through one of the process's threads, in at most about max_bytes. -ESRCH if it has
 * none. On failure *ret is an empty listing that still has its times. */
int maps_read(struct target_io *io, uint32_t pid, uint32_t tid, size_t max_bytes, struct maps_listing *ret);

/* On the calling thread, which must be a worker. */
int maps_read_blocking(uint32_t tid, size_t max_bytes, struct maps_listing *ret);

/* Whether no task has the PID. It never blocks. */
bool maps_process_is_gone(uint32_t pid);
