#include "base/intern.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"

#define FIRST_INDEX_SIZE 16
#define MIN_BLOCK_BYTES ((size_t)512)
#define MAX_BLOCK_BYTES ((size_t)256 * 1024)

void intern_release(struct intern *intern)
{
	ARRAY_FOREACH(block, intern->blocks)
		free(*block);
	free(intern->blocks.items);
	free(intern->entries.items);
	free(intern->index);
	*intern = (struct intern){ 0 };
}

/* An index slot holds an ID plus one, or 0 when it is empty. */
static uint32_t *probe(const struct intern *intern, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = intern->index_size - 1;

	for (size_t at = hash & mask;; at = (at + 1) & mask) {
		if (!intern->index[at])
			return &intern->index[at];
		const struct intern_entry *entry = &intern->entries.items[intern->index[at] - 1];
		if (entry->hash == hash && entry->size == size && (!size || memcmp(entry->bytes, bytes, size) == 0))
			return &intern->index[at];
	}
}

static int grow_index(struct intern *intern)
{
	size_t size = MAX(intern->index_size * 2, FIRST_INDEX_SIZE);
	uint32_t *index = calloc(size, sizeof(*index));
	if (!index)
		return -ENOMEM;

	for (size_t id = 0; id < intern->entries.count; id++) {
		size_t at = intern->entries.items[id].hash & (size - 1);
		while (index[at])
			at = (at + 1) & (size - 1);
		index[at] = id + 1;
	}
	free(intern->index);
	intern->index = index;
	intern->index_size = size;
	return 0;
}

static const void *keep(struct intern *intern, const void *bytes, size_t size)
{
	size_t needed = (size + sizeof(uint64_t)) & ~(sizeof(uint64_t) - 1);

	if (needed > intern->free_bytes) {
		size_t block_size = MAX(needed, MIN(MAX(intern->block_bytes, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES));
		char *block = malloc(block_size);
		if (!block || ARRAY_PUSH(intern->blocks, block)) {
			free(block);
			return NULL;
		}
		intern->free_space = block;
		intern->free_bytes = block_size;
		intern->block_bytes += block_size;
	}

	char *copy = intern->free_space;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	intern->free_space += needed;
	intern->free_bytes -= needed;
	return copy;
}

int intern_add(struct intern *intern, const void *bytes, size_t size, uint32_t *ret_id)
{
	if (size >= UINT32_MAX || intern->entries.count >= INT32_MAX)
		return -E2BIG;
	if (intern->entries.count >= intern->index_size / 2 && grow_index(intern))
		return -ENOMEM;

	uint32_t hash = hash_bytes(bytes, size);
	uint32_t *slot = probe(intern, bytes, size, hash);
	if (!*slot) {
		const void *copy = keep(intern, bytes, size);
		if (!copy || ARRAY_PUSH(intern->entries, (struct intern_entry){ copy, size, hash }))
			return -ENOMEM;
		*slot = intern->entries.count;
	}
	*ret_id = *slot - 1;
	return 0;
}

bool intern_find(const struct intern *intern, const void *bytes, size_t size, uint32_t *ret_id)
{
	if (!intern->entries.count)
		return false;

	uint32_t slot = *probe(intern, bytes, size, hash_bytes(bytes, size));
	if (slot)
		*ret_id = slot - 1;
	return slot;
}

void intern_find_many(const struct intern *intern, const struct intern_key *keys, size_t count, uint32_t *ret_ids)
{
	size_t mask = intern->index_size - 1;
	uint32_t hashes[INTERN_BATCH];

	if (!intern->entries.count) {
		for (size_t i = 0; i < count; i++)
			ret_ids[i] = INTERN_ABSENT;
		return;
	}
	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_bytes(keys[i].bytes, keys[i].size);
		__builtin_prefetch(&intern->index[hashes[i] & mask]);
	}
	/* An empty slot is read as entry 0, which costs less than a branch. */
	for (size_t i = 0; i < count; i++) {
		ret_ids[i] = MAX(intern->index[hashes[i] & mask], 1) - 1;
		__builtin_prefetch(&intern->entries.items[ret_ids[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(intern_get(intern, ret_ids[i]));
		__builtin_prefetch((const char *)intern_get(intern, ret_ids[i]) + intern_size(intern, ret_ids[i]));
	}
	for (size_t i = 0; i < count; i++)
		ret_ids[i] = *probe(intern, keys[i].bytes, keys[i].size, hashes[i]) - 1;
}

const char *intern_string(struct intern *intern, const char *text)
{
	uint32_t id;
	return intern_add(intern, text, strlen(text), &id) ? NULL : intern_get(intern, id);
}

size_t intern_bytes(const struct intern *intern)
{
	return intern->block_bytes + intern->entries.capacity * sizeof(struct intern_entry) +
	       intern->index_size * sizeof(*intern->index);
}
