/* /proc/PID/maps. */
#pragma once

#include "process/history.h"
#include "target/io.h"

/* The executable mappings, read through one of the process's threads. -ESRCH if it has none. */
int maps_read(struct target_io *io, uint32_t pid, uint32_t tid, mapping_list *ret);

/* The same on the calling thread, which must be a worker. */
int maps_read_blocking(uint32_t tid, mapping_list *ret);

/* A copy of the kernel's name for a mapping, as struct mapping wants it. NULL without memory. */
char *maps_tidy_path(const char *name, uint64_t inode);
