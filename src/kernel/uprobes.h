/* The allocator's functions in one file, probed in one process alone. From any one thread.
 * A child does not inherit them: an inherited uprobe event makes its parent's fork() fail. */
#pragma once

#include "kernel/programs.h"

#define MAX_UPROBE_SITES 32

struct uprobe_site {
	uint64_t offset;
	/* An enum allocator_call, perhaps with CALL_HAS_RETURN_PROBE. */
	uint64_t cookie;
};

struct uprobes;

int uprobes_new(struct programs *programs, int file_fd, pid_t pid, const struct uprobe_site *sites, size_t count,
		struct uprobes **ret);

/* The kernel takes tens of milliseconds over each removal, so this leaves the work to another thread. */
void uprobes_free(struct uprobes *uprobes);

/* A sampled block went with its process. */
void uprobes_forget_block(struct programs *programs, const struct block_id *block);
