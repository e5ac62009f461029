/* A recording of all that came into the pipeline. It holds copies of stacks, which may hold secrets, so only the tests
 * make one. It is the structs as they lie in memory: a tape is good only for the build that made it. */
#pragma once

#include "base/array.h"
#include "kernel/map_dump.h"
#include "process/mapping.h"

enum tape_type {
	/* What the kernel sent. */
	TAPE_RECORD,
	TAPE_CHANGE, /* struct change, and its name */
	TAPE_TIME,   /* struct tape_time: the pipeline has taken all before this */
	TAPE_CUT,    /* struct map_dump, and its records */
	TAPE_CLOSED, /* that window's sleepers are charged */
	/* What was read from targets, and from the kernel's symbols. */
	TAPE_MAPPING, /* struct mapping, and its path */
	TAPE_MAPS,    /* struct tape_maps: the mappings since the last one are a listing */
	TAPE_MEMORY,  /* struct memory_span, and the bytes */
	TAPE_SYMBOL,  /* an address, and its text */
};

struct tape_header {
	uint64_t type;
	/* The entry is two parts, each padded to eight bytes. */
	uint64_t first_bytes;
	uint64_t second_bytes;
};

struct tape_time {
	uint64_t time_ns;
	int64_t wall_offset_ns;
};

struct tape_maps {
	uint32_t pid;
	struct maps_listing listing;
};

struct tape_entry {
	struct tape_header header;
	void *first;
	void *second;
};

struct tape {
	ARRAY(struct tape_entry) entries;
};

/* The pointers inside changes, mappings, listings and dumps are made good. Exits on failure. It is never freed. */
struct tape tape_load(const char *path);

/* Gives the player all that was read from targets. */
void tape_give_answers(const struct tape *tape);
