#include "runtime/cache.h"

/* A table has up to this many slots for each entry. */
#define SLOTS_PER_ENTRY 3

struct header {
	size_t references;
	size_t size;
};

static struct header *header_of(void *entry)
{
	return (struct header *)entry - 1;
}

void *cache_entry_new(size_t size)
{
	struct header *header = calloc(1, sizeof(*header) + size);
	if (!header)
		return NULL;

	*header = (struct header){ 1, size };
	return header + 1;
}

void *cache_entry_hold(void *entry)
{
	header_of(entry)->references++;
	return entry;
}

void cache_entry_drop(void *entry)
{
	if (entry && !--header_of(entry)->references)
		free(header_of(entry));
}

struct cache cache_of(size_t key_bytes, size_t max_bytes)
{
	struct table table = { .key_size = key_bytes, .value_size = sizeof(void *) };
	return (struct cache){ .young = table, .old = table, .max_bytes = max_bytes };
}

void cache_age(struct cache *cache)
{
	TABLE_FOREACH(void *, entry, &cache->old)
		cache_entry_drop(*entry);
	table_release(&cache->old);

	struct table empty = cache->old;
	cache->old = cache->young;
	cache->old_bytes = cache->young_bytes;
	cache->young = empty;
	cache->young_bytes = 0;
}

void cache_release(struct cache *cache)
{
	cache_age(cache);
	cache_age(cache);
}

void *cache_find(struct cache *cache, const void *key)
{
	void **slot = table_find(&cache->young, key);
	if (slot)
		return cache_entry_hold(*slot);

	slot = table_find(&cache->old, key);
	void *entry = slot ? cache_entry_hold(*slot) : NULL;
	if (entry)
		cache_put(cache, key, entry);
	return entry;
}

void cache_put(struct cache *cache, const void *key, void *entry)
{
	size_t bytes = sizeof(struct header) + header_of(entry)->size +
		       SLOTS_PER_ENTRY * (cache->young.key_size + sizeof(entry));
	if (cache->young_bytes + bytes > cache->max_bytes / 2)
		cache_age(cache);

	void **slot = table_insert(&cache->young, key, NULL);
	if (!slot)
		return;

	cache_entry_hold(entry);
	cache_entry_drop(*slot);
	*slot = entry;
	cache->young_bytes += bytes;
}
