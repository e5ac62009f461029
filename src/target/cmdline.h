/* /proc/PID/cmdline, which the kernel reads from the process's memory. */
#pragma once

#include <sys/types.h>

#include "target/io.h"

/* Reads through one of the process's threads. Returns how many bytes, at most `size`, or a negative errno. */
ssize_t cmdline_read(struct target_io *io, uint32_t pid, uint32_t tid, char *buffer, size_t size);
