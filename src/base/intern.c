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

/* An index slot is 0 when empty. Its low bits hold an ID plus one, and the others those of the hash, so that a
 * look-up seldom reads any entry but the right one. */
static uint32_t slot_of(size_t id, uint32_t hash, size_t index_size)
{
	return (hash & ~(index_size - 1)) | (id + 1);
}

static uint32_t id_in(const struct intern *intern, uint32_t slot)
{
	return (slot & (intern->index_size - 1)) - 1;
}

static uint32_t *probe(const struct intern *intern, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = intern->index_size - 1;

	for (size_t at = hash & mask;; at = (at + 1) & mask) {
		if (!intern->index[at])
			return &intern->index[at];
		if ((intern->index[at] ^ hash) & ~mask)
			continue;
		const struct intern_entry *entry = &intern->entries.items[id_in(intern, intern->index[at])];
		if (entry->size == size && (!size || memcmp(entry->bytes, bytes, size) == 0))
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
		index[at] = slot_of(id, intern->entries.items[id].hash, size);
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
		*slot = slot_of(intern->entries.count - 1, hash, intern->index_size);
	}
	*ret_id = id_in(intern, *slot);
	return 0;
}

bool intern_find(const struct intern *intern, const void *bytes, size_t size, uint32_t *ret_id)
{
	if (!intern->entries.count)
		return false;

	uint32_t slot = *probe(intern, bytes, size, hash_bytes(bytes, size));
	if (slot)
		*ret_id = id_in(intern, slot);
	return slot;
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
