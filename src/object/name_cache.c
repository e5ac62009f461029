/* Keeps the helper's answers about places, so that a window asks only about those that no earlier one has had. */

#include "object/handle.h"

/* The caches of all files may take this part of what their rules may. */
#define RULE_BYTES_PER_NAME_BYTE 2

static size_t bytes_of(const struct name_cache *cache)
{
	return table_bytes(&cache->by_offset) + intern_bytes(&cache->answers);
}

void name_cache_clear(struct object *object)
{
	object->objects->name_bytes -= bytes_of(&object->names);
	table_release(&object->names.by_offset);
	intern_release(&object->names.answers);
}

void name_cache_clear_all(struct objects *objects)
{
	for (struct object *object = objects->first; object; object = object->next)
		name_cache_clear(object);
}

struct reader name_cache_find(const struct object *object, uint64_t offset)
{
	const struct name_cache *cache = &object->names;
	const uint32_t *id = table_find(&cache->by_offset, &offset);

	return id ? reader_of(intern_get(&cache->answers, *id), intern_size(&cache->answers, *id)) : reader_of(NULL, 0);
}

/* The largest goes, as that is most likely a program whose samples seldom fall on the same place twice. */
static void clear_largest(struct objects *objects)
{
	struct object *largest = objects->first;

	for (struct object *object = largest; object; object = object->next)
		if (bytes_of(&object->names) > bytes_of(&largest->names))
			largest = object;
	if (largest)
		name_cache_clear(largest);
}

void name_cache_add(struct object *object, uint64_t offset, const void *answer, size_t size)
{
	struct objects *objects = object->objects;
	struct name_cache *cache = &object->names;
	size_t before = bytes_of(cache);
	uint32_t id = 0;

	uint32_t *slot =
		intern_add(&cache->answers, answer, size, &id) ? NULL : table_insert(&cache->by_offset, &offset, NULL);
	if (slot)
		*slot = id;
	objects->name_bytes += bytes_of(cache) - before;
	if (objects->name_bytes > objects->options.rule_bytes / RULE_BYTES_PER_NAME_BYTE)
		clear_largest(objects);
}
