/* A process's executable mappings over time, so that a sample is read against the code that was mapped when it was
 * taken. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "abi/changes.h"
#include "base/array.h"

#define FOREVER UINT64_MAX

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	/* 0 if it is older than what was watched. */
	uint64_t from_ns;
	uint64_t until_ns;
	/* When the file at `path` was known to be this one. */
	uint64_t seen_ns;
	struct file_hint file;
	/* As the process sees it, without " (deleted)". "[vdso]", or "" for memory that is no file. */
	char *path;
	/* Left to the caller, which may remember here what it opened. */
	uint64_t module_id;
};

typedef ARRAY(struct mapping) mapping_list;

struct history {
	/* Sorted and disjoint. */
	mapping_list current;
	mapping_list replaced;
	/* When file-backed code was last replaced; 0 for never. */
	uint64_t changed_ns;
};

void mappings_release(mapping_list *mappings);
void history_release(struct history *history);

/* Replaces whatever the mapping overlaps, from its from_ns on. The path is copied. */
int history_add(struct history *history, const struct mapping *mapping);

/* Adds the parts of an older mapping that nothing known overlaps. */
int history_add_older(struct history *history, const struct mapping *mapping);

/* The result is valid until the history next changes. NULL if nothing was mapped there. */
struct mapping *history_find(struct history *history, uint64_t address, uint64_t time_ns);

/* Forgets mappings that were replaced before the given time. */
void history_prune(struct history *history, uint64_t before_ns);
