/* The project's hash table: keys and values of a fixed size, stored in place.
 * Keys are compared as bytes, so a struct key must have no unset padding.
 * A pointer to a value is valid until the next insertion or removal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
	uint32_t key_size;
	uint32_t value_size;
	size_t count;
	size_t capacity;
	uint32_t *hashes;
	uint8_t *slots;
};

#define TABLE_OF(key_type, value_type)                                                                                 \
	((struct table){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

/* Frees the memory; the table is then empty and can be used again. */
void table_release(struct table *table);

static inline void table_release_cleanup(struct table *table)
{
	table_release(table);
}

void *table_find(const struct table *table, const void *key);

/* The key's value, zeroed if it is new. NULL when out of memory. ret_created may be NULL. */
void *table_insert(struct table *table, const void *key, bool *ret_created);

bool table_remove(struct table *table, const void *key);

/* Asks once about each entry, and removes those for which the answer is true. */
void table_remove_if(struct table *table, bool (*unwanted)(const void *key, void *value, void *context), void *context);

/* The value after `value`, or the first if that is NULL. The order is arbitrary. */
void *table_next(const struct table *table, const void *value);
const void *table_key(const struct table *table, const void *value);

#define TABLE_FOREACH(type, value, table)                                                                              \
	for (type *value = table_next(table, NULL); value; value = table_next(table, value))

size_t table_bytes(const struct table *table);

uint64_t hash_bytes(const void *bytes, size_t size);
