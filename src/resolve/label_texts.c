#include "resolve/label_texts.h"

#include <string.h>

#include "base/cleanup.h"
#include "resolve/details.h"

struct entry {
	struct text_sort sort;
	char text[DETAIL_TEXT_BYTES];
};

struct sort_use {
	uint32_t count;
	uint32_t last;
};

void label_texts_init(struct label_texts *texts)
{
	*texts = (struct label_texts){ .sorts = TABLE_OF(struct text_sort, struct sort_use) };
}

void label_texts_release(struct label_texts *texts)
{
	intern_release(&texts->entries);
	table_release(&texts->sorts);
}

/* Returns the entry's size. */
static size_t fill_entry(struct entry *entry, const char *text)
{
	size_t length = strnlen(text, sizeof(entry->text));

	memcpy(entry->text, text, length);
	return sizeof(entry->sort) + length;
}

static uint32_t find(const struct label_texts *texts, struct text_sort sort, const char *text)
{
	struct entry entry;
	size_t size = fill_entry(&entry, text);
	uint32_t index = 0;

	entry.sort = sort;
	for (entry.sort.is_long_wait = false; entry.sort.is_long_wait <= true; entry.sort.is_long_wait++)
		if (intern_find(&texts->entries, &entry, size, &index))
			return index + 1;
	return NO_TEXT;
}

static uint32_t keep(struct label_texts *texts, struct text_sort sort, const char *text)
{
	struct entry entry;
	uint32_t index = 0;

	entry.sort = sort;
	return intern_add(&texts->entries, &entry, fill_entry(&entry, text), &index) ? NO_TEXT : index + 1;
}

uint32_t label_texts_add(struct label_texts *texts, struct text_sort sort, const char *text)
{
	struct sort_use *use = text[0] ? table_insert(&texts->sorts, &sort, NULL) : NULL;
	if (!use)
		return NO_TEXT;

	use->last = find(texts, sort, text);
	if (use->last != NO_TEXT)
		return use->last;

	bool has_room = use->count < MAX_TEXTS_OF_A_SORT;
	use->count += has_room;
	return use->last = keep(texts, sort, has_room ? text : LABEL_OVERFLOW);
}

uint32_t label_texts_derive(struct label_texts *texts, uint32_t id, const char *text)
{
	return keep(texts, *(const struct text_sort *)intern_get(&texts->entries, id - 1), text);
}

uint32_t label_texts_last_cmdline(const struct label_texts *texts, uint32_t pid)
{
	const struct sort_use *use = table_find(&texts->sorts, &(struct text_sort){ .pid = pid });

	return use ? use->last : NO_TEXT;
}

uint32_t label_texts_copy(struct label_texts *to, const struct label_texts *from, uint32_t id)
{
	const struct text_sort *sort = id == NO_TEXT ? NULL : intern_get(&from->entries, id - 1);

	return sort ? label_texts_add(to, *sort, label_texts_get(from, id)) : NO_TEXT;
}

const char *label_texts_get(const struct label_texts *texts, uint32_t id)
{
	return id == NO_TEXT ? NULL : (const char *)intern_get(&texts->entries, id - 1) + sizeof(struct text_sort);
}

size_t label_texts_bytes(const struct label_texts *texts)
{
	return intern_bytes(&texts->entries) + table_bytes(&texts->sorts);
}
