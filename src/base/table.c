#include "base/table.h"

#include <errno.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cleanup.h"

#define FIRST_CAPACITY 8
#define OCCUPIED 0x80000000u

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

static size_t aligned(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

static size_t slot_size(const struct table *table)
{
	return aligned(table->key_size) + aligned(table->value_size);
}

static uint8_t *key_at(const struct table *table, size_t index)
{
	return table->slots + index * slot_size(table);
}

static void *value_at(const struct table *table, size_t index)
{
	return key_at(table, index) + aligned(table->key_size);
}

/* Most keys are one word, and are hashed and compared several times faster when the compiler knows that. */
__attribute__((flatten)) static uint32_t hash_key(const struct table *table, const void *key)
{
	if (table->key_size == sizeof(uint64_t))
		return (uint32_t)XXH3_64bits(key, sizeof(uint64_t)) | OCCUPIED;
	return (uint32_t)hash_bytes(key, table->key_size) | OCCUPIED;
}

static bool has_key(const struct table *table, size_t index, const void *key)
{
	if (table->key_size == sizeof(uint64_t))
		return memcmp(key_at(table, index), key, sizeof(uint64_t)) == 0;
	return memcmp(key_at(table, index), key, table->key_size) == 0;
}

/* The key's slot, or the empty one where it belongs. */
static size_t probe(const struct table *table, const void *key, uint32_t hash)
{
	size_t mask = table->capacity - 1, index = hash & mask;

	while (table->hashes[index] && (table->hashes[index] != hash || !has_key(table, index, key)))
		index = (index + 1) & mask;
	return index;
}

void table_release(struct table *table)
{
	free(table->hashes);
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size, .value_size = table->value_size };
}

static int grow(struct table *table)
{
	struct table grown = *table;
	grown.capacity = table->capacity ? table->capacity * 2 : FIRST_CAPACITY;
	grown.hashes = calloc(grown.capacity, sizeof(*grown.hashes));
	grown.slots = reallocarray(NULL, grown.capacity, slot_size(table));
	if (!grown.hashes || !grown.slots) {
		table_release(&grown);
		return -ENOMEM;
	}

	for (size_t from = 0; from < table->capacity; from++) {
		if (!table->hashes[from])
			continue;
		size_t to = probe(&grown, key_at(table, from), table->hashes[from]);
		grown.hashes[to] = table->hashes[from];
		memcpy(key_at(&grown, to), key_at(table, from), slot_size(table));
	}
	table_release(table);
	*table = grown;
	return 0;
}

void *table_find(const struct table *table, const void *key)
{
	if (!table->count)
		return NULL;

	size_t index = probe(table, key, hash_key(table, key));
	return table->hashes[index] ? value_at(table, index) : NULL;
}

void *table_insert(struct table *table, const void *key, bool *ret_created)
{
	if (!table->capacity && grow(table))
		return NULL;

	uint32_t hash = hash_key(table, key);
	size_t index = probe(table, key, hash);
	bool created = !table->hashes[index];
	if (created) {
		if (table->count >= table->capacity - table->capacity / 4) {
			if (grow(table))
				return NULL;
			index = probe(table, key, hash);
		}
		table->hashes[index] = hash;
		table->count++;
		memcpy(key_at(table, index), key, table->key_size);
		memset(value_at(table, index), 0, table->value_size);
	}
	if (ret_created)
		*ret_created = created;
	return value_at(table, index);
}

/* Closes the gap by moving later entries of the run back, so that no tombstones build up. */
static void remove_at(struct table *table, size_t gap)
{
	size_t mask = table->capacity - 1;

	for (size_t next = (gap + 1) & mask; table->hashes[next]; next = (next + 1) & mask) {
		size_t displacement = (next - table->hashes[next]) & mask;
		if (displacement < ((next - gap) & mask))
			continue;
		table->hashes[gap] = table->hashes[next];
		memcpy(key_at(table, gap), key_at(table, next), slot_size(table));
		gap = next;
	}
	table->hashes[gap] = 0;
	table->count--;
}

bool table_remove(struct table *table, const void *key)
{
	if (!table->count)
		return false;

	size_t index = probe(table, key, hash_key(table, key));
	if (!table->hashes[index])
		return false;
	remove_at(table, index);
	return true;
}

void table_remove_if(struct table *table, bool (*unwanted)(const void *key, void *value, void *context), void *context)
{
	if (!table->count)
		return;

	/* From an empty slot, no removal moves an entry back into the part already seen. */
	size_t start = 0;
	while (table->hashes[start])
		start++;

	for (size_t step = 1; step < table->capacity; step++) {
		size_t index = (start + step) & (table->capacity - 1);
		while (table->hashes[index] && unwanted(key_at(table, index), value_at(table, index), context))
			remove_at(table, index);
	}
}

const void *table_key(const struct table *table, const void *value)
{
	return (const uint8_t *)value - aligned(table->key_size);
}

void *table_next(const struct table *table, const void *value)
{
	size_t index = value ? ((const uint8_t *)table_key(table, value) - table->slots) / slot_size(table) + 1 : 0;

	for (; index < table->capacity; index++)
		if (table->hashes[index])
			return value_at(table, index);
	return NULL;
}

size_t table_bytes(const struct table *table)
{
	return table->capacity * (slot_size(table) + sizeof(*table->hashes));
}
