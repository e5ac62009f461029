/* Attaches and detaches uprobes on the workers of target_io, so that a stalled process stalls no other's profile. */
#pragma once

#include "kernel/uprobes.h"
#include "target/io.h"

struct attachment;

/* As uprobes_new(). */
int attachment_new(struct programs *programs, uint16_t file, int file_fd, pid_t pid, const struct uprobe_sites *sites,
		   struct attachment **ret);

/* Does not wait for the kernel, which takes tens of milliseconds over each removal. */
void attachment_free(struct attachment *attachment, struct target_io *io);

/* Attaches the probes, if that has not begun yet. -ETIMEDOUT means that it is not finished: ask again later. */
int attachment_finish(struct attachment *attachment, struct target_io *io);
