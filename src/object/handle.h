/* The insides of object.h, for the files that implement it. */
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "object/object.h"
#include "object/parsers.h"
#include "wire/outline.h"

/* One file's unwind rules, which every process that maps it shares. */
struct rule_cache {
	/* Each distinct rule. They stay until the object is freed, so that a pointer to one does too. */
	struct intern rules;
	struct table blocks;
	struct table answers;
};

void rule_cache_init(struct object *object);
void rule_cache_release(struct object *object);

/* Evicts the entries of all files that have been unused longest, until they take no more than this. */
void rule_cache_evict(struct objects *objects, size_t max_bytes);

struct name_cache {
	/* Each distinct answer about a place, as the helper sent it. */
	struct intern answers;
	struct table by_offset;
};

/* Empty if the place is not known. The bytes are valid until the next addition to any file's cache. */
struct reader name_cache_find(const struct object *object, uint64_t offset);
void name_cache_add(struct object *object, uint64_t offset, const void *answer, size_t size);
void name_cache_clear(struct object *object);
void name_cache_clear_all(struct objects *objects);

struct objects {
	struct objects_options options;
	uint64_t last_id;
	struct object *first;
	/* Of the caches' blocks and answers; and a count of those ever added, which dates their uses. */
	size_t cache_bytes;
	uint64_t cache_time;
	size_t name_bytes;
	bool is_frozen;
	/* What the last object_lookup() returned. */
	struct places places;
	/* NULL if the options named one. */
	struct keeper *own_keeper;
	struct parsers parsers;
};

struct object {
	struct objects *objects;
	struct object *next;
	struct object **link;
	struct parser_seat seat;
	char *name;
	int fd;
	int debug_fds[NAMES_ROLE_COUNT];
	/* An offset inside the member, if the file is an archive. */
	uint64_t member_offset;
	bool has_outline;
	bool without_dwarf;
	int failure;
	unsigned notes;
	struct rule_cache cache;
	struct name_cache names;
	struct outline outline;
};

/* Makes a call about the object, whatever became of the last parser. Returns the reply's status. */
int object_ask(struct object *object, struct call *call);

/* Gives the file up, and returns object_failure(). */
int object_fail(struct object *object, int err);
