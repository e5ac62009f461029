#include "resolve/label_texts.h"

#include <string.h>

#include "base/cleanup.h"
#include "resolve/details.h"

struct entry {
	struct text_sort sort;
	char text[DETAIL_TEXT_BYTES];
};

void label_texts_init(struct label_texts *texts)
{
	*texts = (struct label_texts){ .counts = TABLE_OF(struct text_sort, uint32_t) };
}

void label_texts_release(struct label_texts *texts)
{
	intern_release(&texts->entries);
	table_release(&texts->counts);
}

/* Returns the entry's size. */
static size_t fill_entry(struct entry *entry, const char *text)
{
	size_t length = strnlen(text, sizeof(entry->text));

	memcpy(entry->text, text, length);
	return sizeof(entry->sort) + length;
}

uint32_t label_texts_add(struct label_texts *texts, struct text_sort sort, const char *text)
{
	struct entry entry;
	size_t size = fill_entry(&entry, text);
	uint32_t index = 0;

	if (!text[0])
		return NO_TEXT;
	entry.sort = sort;
	for (entry.sort.is_long_wait = false; entry.sort.is_long_wait <= true; entry.sort.is_long_wait++)
		if (intern_find(&texts->entries, &entry, size, &index))
			return index + 1;

	entry.sort = sort;
	uint32_t *count = table_insert(&texts->counts, &sort, NULL);
	if (count && *count < MAX_TEXTS_OF_A_SORT)
		++*count;
	else
		size = fill_entry(&entry, LABEL_OVERFLOW);
	return intern_add(&texts->entries, &entry, size, &index) ? NO_TEXT : index + 1;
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
	return intern_bytes(&texts->entries) + table_bytes(&texts->counts);
}
