/* The insides of object.h, for the files that implement it. */
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "object/channel.h"
#include "object/object.h"
#include "wire/outline.h"

struct cached_row {
	uint16_t start;
	uint16_t end;
	uint32_t rule;
};

/* Keyed by object and offset, so every process that maps a file shares its entries. */
struct rule_cache {
	struct intern rules;
	struct table blocks;
	ARRAY(struct cached_row) rows;
	struct table answers;
	size_t stale_entries; /* at most so many are those of freed objects */
};

void rule_cache_init(struct rule_cache *cache);

/* It can be used again. */
void rule_cache_release(struct rule_cache *cache);
size_t rule_cache_bytes(const struct rule_cache *cache);

/* What the last object_lookup() returned. */
struct places {
	ARRAY(struct object_place) places;
	ARRAY(struct object_frame) frames;
	ARRAY(void *) replies;
};

void places_release(struct places *places);

struct objects {
	struct objects_options options;
	uint64_t last_id;
	struct rule_cache cache;
	struct places places;
	struct channel channel;
};

struct object {
	struct objects *objects;
	uint64_t id; /* never used again */
	char *name;
	int fd;
	int debug_fds[NAMES_ROLE_COUNT];
	uint64_t generation; /* of the parser that has it open */
	bool without_dwarf;
	int failure;
	unsigned notes;
	size_t cached_entries;
	struct outline outline;
};

/* Makes a call about the object, whatever became of the last parser. Returns the reply's status. */
int object_ask(struct object *object, struct call *call);

/* Gives the file up, and returns object_failure(). */
int object_fail(struct object *object, int err);
