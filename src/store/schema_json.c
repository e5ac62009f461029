/* Writing and reading. Each *_to_json() gives NULL without memory, on which jansson's setters fail in their turn. */
#include <math.h>

#include "profile/description.h"
#include "store/schema_list.h"

static json_t *object_to_json(const struct schema *schema, const void *object);

static json_t *count_to_json(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static json_t *counts_to_json(const struct counts *counts)
{
	CLEANUP(json_decref) json_t *json = json_object();

	ARRAY_FOREACH(item, *counts)
		if (json_object_set_new(json, item->name, count_to_json(item->count)))
			return NULL;
	return TAKE(json);
}

static json_t *kinds_to_json(const struct schema *schema, const void *items)
{
	CLEANUP(json_decref) json_t *json = json_object();

	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		const bool *is_on = item_at(schema, items, kind);
		if (*is_on && json_object_set_new(json, kind_info(kind)->name, object_to_json(schema, is_on)))
			return NULL;
	}
	return TAKE(json);
}

static json_t *item_to_json(const struct field *field, const void *member, size_t index)
{
	if (field->type == FIELD_NOTES)
		return json_string(notes_get(member, index));
	if (field->type == FIELD_TEXTS)
		return json_string(((const struct texts *)member)->items[index]);
	return object_to_json(field->inner(), item_at(field->inner(), ((const struct any_list *)member)->items, index));
}

static json_t *list_to_json(const struct field *field, const void *member)
{
	size_t count = field->type == FIELD_NOTES ? notes_count(member) : ((const struct any_list *)member)->count;
	CLEANUP(json_decref) json_t *json = json_array();

	for (size_t i = 0; i < count; i++)
		if (json_array_append_new(json, item_to_json(field, member, i)))
			return NULL;
	return TAKE(json);
}

static json_t *member_to_json(const struct field *field, const void *member)
{
	switch (field->type) {
	case FIELD_COUNT:
		return count_to_json(*(const uint64_t *)member);
	case FIELD_REAL:
		return json_real(isfinite(*(const double *)member) ? *(const double *)member : 0);
	case FIELD_FLAG:
		return json_boolean(*(const bool *)member);
	case FIELD_TEXT:
		return json_string(*(const char *const *)member ?: "");
	case FIELD_COUNTS:
		return counts_to_json(member);
	case FIELD_OBJECT:
		return object_to_json(field->inner(), member);
	case FIELD_KINDS:
		return kinds_to_json(field->inner(), member);
	default:
		return list_to_json(field, member);
	}
}

static bool is_empty(const json_t *json)
{
	return json && !json_is_true(json) && json_number_value(json) == 0 && !json_string_length(json) &&
	       !json_array_size(json) && !json_object_size(json);
}

static json_t *object_to_json(const struct schema *schema, const void *object)
{
	CLEANUP(json_decref) json_t *json = json_object();

	SCHEMA_FOREACH(field, schema) {
		if (field->shown == SHOWN_NEVER ||
		    (field->shown == SHOWN_WITH && !*(const bool *)member_at(object, field->flag_offset)))
			continue;
		CLEANUP(json_decref) json_t *value = member_to_json(field, member_at(object, field->offset));
		if (!(field->shown == SHOWN_IF_SET && is_empty(value)) && json_object_set(json, field->key, value))
			return NULL;
	}
	return TAKE(json);
}

int schema_write(const struct schema *schema, const void *object, json_t **ret)
{
	json_t *json = object_to_json(schema, object);
	if (!json)
		return -ENOMEM;

	*ret = json;
	return 0;
}

static int read_counts(const json_t *json, struct intern *texts, struct counts *counts)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)json, key, value) {
		const char *name = intern_string(texts, key);
		if (!name || counts_add(counts, name, json_count(value)))
			return -ENOMEM;
	}
	return 0;
}

static int read_kinds(const struct schema *schema, const json_t *json, struct intern *texts, void *items)
{
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		const json_t *own = json_object_get(json, kind_info(kind)->name);
		bool *is_on = item_at(schema, items, kind);
		*is_on = json_is_object(own);
		if (*is_on && schema_read(schema, own, texts, is_on))
			return -ENOMEM;
	}
	return 0;
}

static int read_item(const struct field *field, const json_t *json, struct intern *texts, void *member)
{
	const char *text = json_string_value(json);

	if (field->type == FIELD_LIST && json_is_object(json)) {
		void *item = list_add_item(field->inner(), member);
		return item ? schema_read(field->inner(), json, texts, item) : -ENOMEM;
	}
	if (field->type == FIELD_NOTES && text)
		return notes_add(member, "%s", text);
	if (field->type == FIELD_TEXTS && text)
		return keep_text(texts, text, &text) ?: ARRAY_PUSH(*(struct texts *)member, text);
	return 0;
}

static int read_member(const struct field *field, const json_t *json, struct intern *texts, void *member)
{
	int err = 0;

	switch (field->type) {
	case FIELD_COUNT:
		*(uint64_t *)member = json_count(json);
		return 0;
	case FIELD_REAL:
		*(double *)member = json_number_value(json);
		return 0;
	case FIELD_FLAG:
		*(bool *)member = json_is_true(json);
		return 0;
	case FIELD_TEXT:
		return keep_text(texts, json_string_value(json), member);
	case FIELD_COUNTS:
		return read_counts(json, texts, member);
	case FIELD_OBJECT:
		return schema_read(field->inner(), json, texts, member);
	case FIELD_KINDS:
		return read_kinds(field->inner(), json, texts, member);
	default:
		for (size_t i = 0; !err && i < MIN(json_array_size(json), SCHEMA_MAX_LIST_ITEMS); i++)
			err = read_item(field, json_array_get(json, i), texts, member);
		return err;
	}
}

static bool has_type(const json_t *json, enum field_type type)
{
	switch (type) {
	case FIELD_COUNT:
		return json_is_integer(json);
	case FIELD_REAL:
		return json_is_number(json);
	case FIELD_FLAG:
		return json_is_boolean(json);
	case FIELD_TEXT:
		return json_is_string(json);
	case FIELD_COUNTS:
	case FIELD_OBJECT:
	case FIELD_KINDS:
		return json_is_object(json);
	default:
		return json_is_array(json);
	}
}

int schema_read(const struct schema *schema, const json_t *json, struct intern *texts, void *object)
{
	SCHEMA_FOREACH(field, schema) {
		const json_t *value = json_object_get(json, field->key);
		if (field->shown == SHOWN_NEVER || !has_type(value, field->type))
			continue;
		if (field->shown == SHOWN_WITH)
			*(bool *)member_at(object, field->flag_offset) = true;
		if (read_member(field, value, texts, member_at(object, field->offset)))
			return -ENOMEM;
	}
	return 0;
}
