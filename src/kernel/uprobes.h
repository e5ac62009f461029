/* The allocator's functions in one file, probed in one process alone.
 * A child does not inherit them: an inherited uprobe event makes its parent's fork() fail. */
#pragma once

#include "abi/allocators.h"
#include "kernel/programs.h"

#define MAX_UPROBE_SITES 256

struct uprobe_sites {
	size_t count;
	/* In the file. They are attached in this order. */
	uint64_t offsets[MAX_UPROBE_SITES];
	union allocator_cookie cookies[MAX_UPROBE_SITES];
	struct inner_calls inner_calls;
};

struct uprobes;

/* Attaches nothing yet. `file` is below MAX_PROBED_FILES and is used by no other process that lives. The result keeps
 * nothing of its arguments, so it may outlive them. It takes the descriptor, unless it fails. */
int uprobes_new(struct programs *programs, uint16_t file, int file_fd, pid_t pid, const struct uprobe_sites *sites,
		struct uprobes **ret);

/* These two can block for good: the kernel reads the file, and takes the mmap lock of every process that maps it. */
int uprobes_attach(struct uprobes *uprobes);
void uprobes_free(struct uprobes *uprobes);

/* A sampled block went with its process. */
void uprobes_forget_block(struct programs *programs, const struct block_id *block);
