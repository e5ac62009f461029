/* A bounded cache of what was learnt from processes. Entries count their references, so one stays valid for whoever
 * holds it, even if it is evicted during a blocking call. */
#pragma once

#include "base/cleanup.h"
#include "base/table.h"

/* Zeroed, with one reference. NULL without memory. */
void *cache_entry_new(size_t size);
void *cache_entry_hold(void *entry);
/* entry may be NULL. */
void cache_entry_drop(void *entry);

static inline void cache_entry_drop_cleanup(void *variable)
{
	cache_entry_drop(*(void **)variable);
}

/* Two generations. When the young one has half the budget, the old one goes, and with it what was not used since. */
struct cache {
	struct table young;
	struct table old;
	size_t young_bytes;
	size_t old_bytes;
	size_t max_bytes;
};

struct cache cache_of(size_t key_bytes, size_t max_bytes);

/* It can be used again afterwards. */
void cache_release(struct cache *cache);

/* Drops what has not been used since the last call, or since the young generation was last full. */
void cache_age(struct cache *cache);

/* A new reference, or NULL. */
void *cache_find(struct cache *cache, const void *key);

/* Takes a reference of its own. Without memory, nothing is kept. */
void cache_put(struct cache *cache, const void *key, void *entry);
