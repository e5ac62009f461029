#include "process/mapping_pool.h"

#include <string.h>

#include "base/cleanup.h"

struct pooled_path {
	size_t references;
	char text[];
};

struct pooled_mapping {
	struct mapping mapping;
	size_t references;
	uint64_t retired_ns;
	struct pooled_mapping *next_retired;
};

#define MAPPING_BYTES (sizeof(struct pooled_mapping) + MALLOC_OVERHEAD_BYTES)
/* A path's share of the table, which is up to half empty. */
#define PATH_SLOT_BYTES 40

void mapping_pool_init(struct mapping_pool *pool)
{
	*pool = (struct mapping_pool){ .paths = TABLE_OF(uint64_t, struct pooled_path *) };
}

void mapping_pool_release(struct mapping_pool *pool)
{
	mapping_pool_collect(pool, FOREVER);
	table_release(&pool->paths);
}

static size_t path_bytes(size_t length)
{
	return sizeof(struct pooled_path) + length + MALLOC_OVERHEAD_BYTES + PATH_SLOT_BYTES;
}

static const char *keep_path(struct mapping_pool *pool, const char *text)
{
	size_t length = strlen(text);
	uint64_t hash = hash_bytes(text, length);
	struct pooled_path **known = table_find(&pool->paths, &hash);

	if (known && strcmp((*known)->text, text) == 0) {
		(*known)->references++;
		return (*known)->text;
	}

	struct pooled_path *path = malloc(sizeof(*path) + length + 1);
	if (!path)
		return NULL;
	path->references = 1;
	memcpy(path->text, text, length + 1);
	pool->bytes += path_bytes(length);

	/* A path that is not in the table is only not shared. */
	struct pooled_path **slot = known ? NULL : table_insert(&pool->paths, &hash, NULL);
	if (slot)
		*slot = path;
	return path->text;
}

static void drop_path(struct mapping_pool *pool, const char *text)
{
	struct pooled_path *path = (struct pooled_path *)(text - offsetof(struct pooled_path, text));
	if (--path->references)
		return;

	size_t length = strlen(text);
	uint64_t hash = hash_bytes(text, length);
	struct pooled_path **known = table_find(&pool->paths, &hash);
	if (known && *known == path)
		table_remove(&pool->paths, &hash);
	pool->bytes -= path_bytes(length);
	free(path);
}

struct mapping *mapping_pool_copy(struct mapping_pool *pool, const struct mapping *mapping, uint64_t start,
				  uint64_t end)
{
	CLEANUP(free) struct pooled_mapping *copy = malloc(sizeof(*copy));
	const char *path = copy ? keep_path(pool, mapping->path) : NULL;
	if (!path)
		return NULL;

	*copy = (struct pooled_mapping){ .mapping = *mapping, .references = 1 };
	copy->mapping.offset += start - mapping->start;
	copy->mapping.start = start;
	copy->mapping.end = end;
	copy->mapping.path = path;
	pool->bytes += MAPPING_BYTES;
	return &TAKE(copy)->mapping;
}

struct mapping *mapping_pool_ref(struct mapping *mapping)
{
	((struct pooled_mapping *)mapping)->references++;
	return mapping;
}

void mapping_pool_unref(struct mapping_pool *pool, struct mapping *mapping)
{
	struct pooled_mapping *pooled = (struct pooled_mapping *)mapping;
	if (--pooled->references)
		return;

	pooled->retired_ns = pool->now_ns;
	*(pool->first_retired ? &pool->last_retired->next_retired : &pool->first_retired) = pooled;
	pool->last_retired = pooled;
	pool->retired_bytes += MAPPING_BYTES;
}

void mapping_pool_collect(struct mapping_pool *pool, uint64_t before_ns)
{
	while (pool->first_retired && pool->first_retired->retired_ns < before_ns) {
		struct pooled_mapping *pooled = pool->first_retired;
		pool->first_retired = pooled->next_retired;
		drop_path(pool, pooled->mapping.path);
		free(pooled);
		pool->bytes -= MAPPING_BYTES;
		pool->retired_bytes -= MAPPING_BYTES;
	}
}
