#include "runtime/python/record.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"
#include "base/text.h"

struct python_record python_record_of(const void *bytes, size_t size)
{
	struct python_stack stack = { .end = PYTHON_END_UNREADABLE };
	if (size >= sizeof(stack))
		memcpy(&stack, bytes, sizeof(stack));
	if (size < sizeof(stack) || stack.item_bytes > size - sizeof(stack) || stack.end > PYTHON_END_UNREADABLE)
		return (struct python_record){ .end = PYTHON_END_UNREADABLE };

	return (struct python_record){ stack.end, reader_of((const char *)bytes + sizeof(stack), stack.item_bytes),
				       stack.end == PYTHON_END_ROOT ? stack.root_argument : 0 };
}

/* Copies the item at that offset, and leaves the reader after it. False if there is none of that type. */
static bool read_item(struct reader *items, size_t at, enum python_item_type type, void *ret, size_t size)
{
	const uint8_t *bytes = reader_seek(items, at) ? reader_bytes(items, size) : NULL;
	if (!bytes || bytes[0] != type)
		return false;
	memcpy(ret, bytes, size);
	return true;
}

static bool skip_text(struct reader *items)
{
	struct python_text_item text;
	return read_item(items, items->position, PYTHON_ITEM_TEXT, &text, sizeof(text)) &&
	       reader_seek(items, (items->position + text.size + PYTHON_ITEM_ALIGNMENT - 1) & -PYTHON_ITEM_ALIGNMENT);
}

bool python_record_next(struct python_record *record, struct python_entry *ret)
{
	struct reader *items = &record->items;

	while (reader_left(items) && !items->failed) {
		ret->type = items->bytes[items->position];
		if (ret->type == PYTHON_ITEM_FRAME)
			return read_item(items, items->position, ret->type, &ret->frame, sizeof(ret->frame));
		if (ret->type == PYTHON_ITEM_CALL)
			return read_item(items, items->position, ret->type, &ret->call, sizeof(ret->call));

		if (ret->type == PYTHON_ITEM_CODE)
			reader_bytes(items, sizeof(struct python_code_item));
		else if (!skip_text(items))
			break;
	}
	return false;
}

bool python_record_code(const struct python_record *record, uint16_t at, struct python_code_item *ret)
{
	struct reader items = reader_of(record->items.bytes, record->items.size);
	return read_item(&items, at, PYTHON_ITEM_CODE, ret, sizeof(*ret));
}

uint64_t python_record_text_hash(const struct python_record *record, uint16_t at)
{
	struct reader items = reader_of(record->items.bytes, record->items.size);
	struct python_text_item item;

	if (!read_item(&items, at, PYTHON_ITEM_TEXT, &item, sizeof(item)) || item.size > reader_left(&items))
		return 0;
	return hash_bytes(items.bytes + at, sizeof(item) + item.size);
}

bool python_record_text(const struct python_record *record, uint16_t at, struct python_text *ret)
{
	struct reader items = reader_of(record->items.bytes, record->items.size);
	struct python_text_item item;
	if (!read_item(&items, at, PYTHON_ITEM_TEXT, &item, sizeof(item)) || item.size > PYTHON_MAX_TEXT_BYTES ||
	    item.size > reader_left(&items))
		return false;

	size_t width = item.character_bytes;
	if (width != sizeof(uint8_t) && width != sizeof(uint16_t) && width != sizeof(uint32_t))
		return false;

	char *out = ret->utf8;
	for (size_t i = 0; i < item.size / width; i++)
		out = text_encode_utf8(out, reader_unsigned(&items, width));
	*out = '\0';
	return true;
}
