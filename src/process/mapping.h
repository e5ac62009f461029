/* A range of executable memory, and the list of them that /proc shows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/changes.h"
#include "base/intern.h"

#define FOREVER UINT64_MAX
/* The smallest huge page of x86-64 and arm64. */
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

/* Forked processes share their mappings, so nothing but module_id changes once one is in a history. */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	/* Since when it is known to have been there. 0 if it is older than what was watched. */
	uint64_t from_ns;
	/* When it was reported or read, and so when the file at `path` was known to be this one. */
	uint64_t seen_ns;
	struct file_hint file;
	/* As the process sees it, without " (deleted)". "[vdso]", or "" for memory that is no file. */
	const char *path;
	/* Left to the caller, which may remember here what it opened. */
	uint64_t module_id;
	/* It is of the file that the process executed. */
	bool is_program;
};

/* What a process had mapped at one moment, in order of address. A zeroed one is empty. */
struct maps_listing {
	ARRAY(struct mapping) mappings;
	struct intern paths;
	/* When the reading began and ended. */
	uint64_t start_ns;
	uint64_t end_ns;
	/* Of all mappings, executable or not. */
	size_t line_count;
	/* Some mappings were left out, to stay within a limit on memory. */
	bool is_partial;
};

void maps_listing_release(struct maps_listing *listing);

static inline void maps_listing_release_cleanup(struct maps_listing *listing)
{
	maps_listing_release(listing);
}

/* How much of the kernel's name for a mapping is its `path`. 0 for memory that is no file. */
size_t mapping_path_length(const char *name, uint64_t inode);

/* Whether both put the same bytes of the same file at each address, or neither is of a file. */
bool mapping_agrees(const struct mapping *a, const struct mapping *b);

bool mapping_is_loader(const struct mapping *mapping);

/* Whether no program unloads it: the program itself, its loader, libc and the vDSO. */
bool mapping_is_permanent(const struct mapping *mapping);

/* Whether it has the form of what a program puts over its own code, as a copy, to get huge pages. */
bool mapping_may_be_huge_copy(const struct mapping *mapping);
