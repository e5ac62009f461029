/* Keeps one copy of each distinct run of bytes, and numbers them from 0. A zeroed one is empty.
 * Copies never move, are aligned for any integer, and are followed by a NUL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct intern_entry {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

struct intern {
	ARRAY(struct intern_entry) entries;
	ARRAY(void *) blocks;
	char *free_space;
	size_t free_bytes;
	size_t block_bytes;
	uint32_t *index;
	size_t index_size;
};

void intern_release(struct intern *intern);

static inline void intern_release_cleanup(struct intern *intern)
{
	intern_release(intern);
}

int intern_add(struct intern *intern, const void *bytes, size_t size, uint32_t *ret_id);
bool intern_find(const struct intern *intern, const void *bytes, size_t size, uint32_t *ret_id);

/* The kept copy of a string, or NULL when out of memory. */
const char *intern_string(struct intern *intern, const char *text);

static inline const void *intern_get(const struct intern *intern, uint32_t id)
{
	return intern->entries.items[id].bytes;
}

static inline size_t intern_size(const struct intern *intern, uint32_t id)
{
	return intern->entries.items[id].size;
}

static inline size_t intern_count(const struct intern *intern)
{
	return intern->entries.count;
}

size_t intern_bytes(const struct intern *intern);
