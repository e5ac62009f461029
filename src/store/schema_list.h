/* For the schema's own files: members and list items, reached without their types. */
#pragma once

#include "store/schema.h"

#define SCHEMA_FOREACH(field, schema)                                                                                  \
	for (const struct field *field = (schema)->fields; field < (schema)->fields + (schema)->field_count; field++)

/* Laid out as every ARRAY is. */
struct __attribute__((may_alias)) any_list {
	char *items;
	size_t count;
	size_t capacity;
};

static inline void *member_at(const void *object, size_t offset)
{
	return (char *)object + offset;
}

static inline void *item_at(const struct schema *schema, const void *items, size_t index)
{
	return member_at(items, index * schema->object_size);
}

/* A zeroed item at the end, or NULL without memory. */
void *list_add_item(const struct schema *schema, struct any_list *list);

/* Points `member` to a copy of the text, which may be NULL. */
int keep_text(struct intern *texts, const char *text, const char **member);
