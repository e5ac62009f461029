/* What the kernel tells of processes and code as they come and go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum change_type {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_MAP,
	CHANGE_EXIT,
	CHANGE_KERNEL_SYMBOL,
	/* Changes were lost from this time on, for `size` nanoseconds. */
	CHANGE_GAP,
};

/* A hint of which file is mapped: overlayfs and btrfs report other numbers here than to stat(). */
struct file_hint {
	uint64_t device;
	uint64_t inode;
	/* 0 if not known. */
	uint64_t generation;
};

struct change {
	enum change_type type;
	uint32_t pid;
	uint32_t tid;
	uint32_t parent_pid;
	uint64_t time_ns;
	uint64_t address;
	uint64_t size;
	uint64_t offset;
	struct file_hint file;
	/* A mapping's path or a symbol's name. */
	const char *name;
};
