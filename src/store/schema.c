/* Releasing, copying and merging. */
#include "store/schema.h"

#include <string.h>

#include "store/schema_list.h"

#define MAX_NAMES 64
#define OVERFLOW_NAME "other"

/* JSON has no larger whole number. */
static uint64_t add_up(uint64_t first, uint64_t second)
{
	return MIN(MIN(first, INT64_MAX) + MIN(second, INT64_MAX), INT64_MAX);
}

static struct named_count *find_count(const struct counts *counts, const char *name)
{
	ARRAY_FOREACH(item, *counts)
		if (strcmp(item->name, name) == 0)
			return item;
	return NULL;
}

int counts_add(struct counts *counts, const char *name, uint64_t amount)
{
	if (counts->count >= MAX_NAMES && !find_count(counts, name))
		name = OVERFLOW_NAME;

	struct named_count *known = find_count(counts, name);
	if (!known)
		return ARRAY_PUSH(*counts, (struct named_count){ name, amount });
	known->count = add_up(known->count, amount);
	return 0;
}

uint64_t counts_get(const struct counts *counts, const char *name)
{
	const struct named_count *known = find_count(counts, name);
	return known ? known->count : 0;
}

uint64_t counts_sum(const struct counts *counts)
{
	uint64_t sum = 0;

	ARRAY_FOREACH(item, *counts)
		sum = add_up(sum, item->count);
	return sum;
}

void *list_add_item(const struct schema *schema, struct any_list *list)
{
	if (list->count == list->capacity &&
	    array_grow(&list->items, &list->capacity, list->count + 1, schema->object_size))
		return NULL;
	return memset(item_at(schema, list->items, list->count++), 0, schema->object_size);
}

int keep_text(struct intern *texts, const char *text, const char **member)
{
	*member = text ? intern_string(texts, text) : NULL;
	return text && !*member ? -ENOMEM : 0;
}

static void release_items(const struct schema *schema, void *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		schema_release(schema, item_at(schema, items, i));
}

void schema_release(const struct schema *schema, void *object)
{
	SCHEMA_FOREACH(field, schema) {
		void *member = member_at(object, field->offset);
		struct any_list *list = member;

		if (field->type == FIELD_NOTES)
			notes_release(member);
		if (field->type == FIELD_OBJECT)
			schema_release(field->inner(), member);
		if (field->type == FIELD_KINDS)
			release_items(field->inner(), member, KIND_COUNT);
		if (field->type == FIELD_LIST)
			release_items(field->inner(), list->items, list->count);
		if (field->type == FIELD_LIST || field->type == FIELD_TEXTS || field->type == FIELD_COUNTS)
			free(list->items);
	}
}

static bool same_text(const char *first, const char *second)
{
	return first && second ? strcmp(first, second) == 0 : first == second;
}

static bool same_texts(const struct texts *first, const struct texts *second)
{
	bool is_same = first->count == second->count;

	for (size_t i = 0; is_same && i < first->count; i++)
		is_same = same_text(first->items[i], second->items[i]);
	return is_same;
}

static bool same_value(const struct field *field, const void *first, const void *second)
{
	switch (field->type) {
	case FIELD_COUNT:
		return *(const uint64_t *)first == *(const uint64_t *)second;
	case FIELD_FLAG:
		return *(const bool *)first == *(const bool *)second;
	case FIELD_TEXT:
		return same_text(*(const char *const *)first, *(const char *const *)second);
	case FIELD_TEXTS:
		return same_texts(first, second);
	case FIELD_OBJECT:
		return schema_can_merge(field->inner(), first, second);
	default:
		return true;
	}
}

bool schema_can_merge(const struct schema *schema, const void *earlier, const void *later)
{
	SCHEMA_FOREACH(field, schema)
		if (field->merge == MERGE_SAME &&
		    !same_value(field, member_at(earlier, field->offset), member_at(later, field->offset)))
			return false;
	return true;
}

struct merging {
	struct intern *texts;
	double later_share;
	/* The earlier window has no such object, so the later's FIRST and SAME values are taken too. */
	bool is_new;
};

static int merge_object(const struct schema *schema, void *into, const void *later, struct merging merging);

static bool takes_later(const struct field *field, struct merging merging)
{
	return merging.is_new || field->merge == MERGE_LAST;
}

static uint64_t merged_count(const struct field *field, uint64_t earlier, uint64_t later, struct merging merging)
{
	if (field->merge == MERGE_SUM || field->merge == MERGE_WEIGHT)
		return add_up(earlier, later);
	if (field->merge == MERGE_MAX)
		return MAX(earlier, later);
	return takes_later(field, merging) ? later : earlier;
}

static double merged_real(const struct field *field, double earlier, double later, struct merging merging)
{
	if (field->merge == MERGE_MEAN)
		return earlier * (1 - merging.later_share) + later * merging.later_share;
	if (field->merge == MERGE_SUM)
		return earlier + later;
	if (field->merge == MERGE_MAX)
		return MAX(earlier, later);
	return takes_later(field, merging) ? later : earlier;
}

static int replace_texts(struct texts *into, const struct texts *later, struct intern *texts)
{
	into->count = 0;
	ARRAY_FOREACH(text, *later) {
		const char *kept;
		if (keep_text(texts, *text, &kept) || ARRAY_PUSH(*into, kept))
			return -ENOMEM;
	}
	return 0;
}

static int merge_counts(struct counts *into, const struct counts *later, struct intern *texts)
{
	ARRAY_FOREACH(item, *later) {
		const char *name = intern_string(texts, item->name);
		if (!name || counts_add(into, name, item->count))
			return -ENOMEM;
	}
	return 0;
}

static void *find_item(const struct schema *schema, const struct any_list *list, const void *wanted)
{
	for (size_t i = 0; i < list->count; i++)
		if (same_value(&schema->fields[0], item_at(schema, list->items, i), wanted))
			return item_at(schema, list->items, i);
	return NULL;
}

static int append_item(const struct schema *schema, struct any_list *list, const void *later, struct merging merging)
{
	if (list->count >= SCHEMA_MAX_LIST_ITEMS)
		return 0;

	void *item = list_add_item(schema, list);
	merging.is_new = true;
	return item ? merge_object(schema, item, later, merging) : -ENOMEM;
}

/* An item that one of the windows lacks counts as all zeroes there. */
static int merge_list(const struct schema *schema, struct any_list *into, const struct any_list *later,
		      struct merging merging)
{
	CLEANUP(free) void *zeroes = into->count ? calloc(1, schema->object_size) : NULL;
	size_t earlier_count = into->count;
	int err = into->count && !zeroes ? -ENOMEM : 0;

	for (size_t i = 0; !err && i < earlier_count; i++) {
		void *item = item_at(schema, into->items, i);
		err = merge_object(schema, item, find_item(schema, later, item) ?: zeroes, merging);
	}
	for (size_t i = 0; !err && i < later->count; i++) {
		const void *item = item_at(schema, later->items, i);
		if (!find_item(schema, &(struct any_list){ into->items, earlier_count, 0 }, item))
			err = append_item(schema, into, item, merging);
	}
	return err;
}

static int merge_kinds(const struct schema *schema, void *into, const void *later, struct merging merging)
{
	int err = 0;

	for (size_t kind = 0; !err && kind < KIND_COUNT; kind++) {
		bool *is_on = item_at(schema, into, kind);
		const bool *is_on_later = item_at(schema, later, kind);
		merging.is_new = !*is_on;
		if (*is_on_later)
			err = merge_object(schema, is_on, is_on_later, merging);
	}
	return err;
}

static int merge_field(const struct field *field, void *into, const void *later, struct merging merging)
{
	switch (field->type) {
	case FIELD_COUNT:
		*(uint64_t *)into = merged_count(field, *(uint64_t *)into, *(const uint64_t *)later, merging);
		return 0;
	case FIELD_REAL:
		*(double *)into = merged_real(field, *(double *)into, *(const double *)later, merging);
		return 0;
	case FIELD_FLAG:
		*(bool *)into = merged_count(field, *(bool *)into, *(const bool *)later, merging);
		return 0;
	case FIELD_TEXT:
		return takes_later(field, merging) ? keep_text(merging.texts, *(const char *const *)later, into) : 0;
	case FIELD_TEXTS:
		return takes_later(field, merging) ? replace_texts(into, later, merging.texts) : 0;
	case FIELD_NOTES:
		return notes_copy(into, later);
	case FIELD_COUNTS:
		return merge_counts(into, later, merging.texts);
	case FIELD_OBJECT:
		return merge_object(field->inner(), into, later, merging);
	case FIELD_LIST:
		return merge_list(field->inner(), into, later, merging);
	case FIELD_KINDS:
		return merge_kinds(field->inner(), into, later, merging);
	}
	return 0;
}

static int merge_object(const struct schema *schema, void *into, const void *later, struct merging merging)
{
	int err = 0;

	SCHEMA_FOREACH(field, schema) {
		if (field->merge != MERGE_WEIGHT)
			continue;
		double first = (double)*(uint64_t *)member_at(into, field->offset);
		double second = (double)*(const uint64_t *)member_at(later, field->offset);
		merging.later_share = second > 0 ? second / (first + second) : merging.is_new;
	}
	SCHEMA_FOREACH(field, schema)
		err = err
			      ?: merge_field(field, member_at(into, field->offset), member_at(later, field->offset),
					     merging);
	return err;
}

int schema_copy(const struct schema *schema, void *into, const void *from, struct intern *texts)
{
	return merge_object(schema, into, from, (struct merging){ texts, .later_share = 1, .is_new = true });
}

int schema_merge(const struct schema *schema, void *into, const void *later, double later_share, struct intern *texts)
{
	return merge_object(schema, into, later, (struct merging){ texts, later_share, .is_new = false });
}
