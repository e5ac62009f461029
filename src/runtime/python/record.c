#include "runtime/python/record.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"

#define LAST_CODE_POINT 0x10ffff
#define FIRST_SURROGATE 0xd800
#define LAST_SURROGATE 0xdfff
#define UTF8_PAYLOAD_BITS 6
#define UTF8_PAYLOAD_MASK 0x3f
#define UTF8_CONTINUATION 0x80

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

static char *put_utf8(char *out, uint32_t code_point)
{
	static const struct {
		uint32_t last;
		uint8_t lead;
	} lengths[] = { { 0x7f, 0 }, { 0x7ff, 0xc0 }, { 0xffff, 0xe0 }, { LAST_CODE_POINT, 0xf0 } };

	/* Python keeps the bytes of a path that is not UTF-8 as lone surrogates. */
	if (!code_point || code_point > LAST_CODE_POINT ||
	    (code_point >= FIRST_SURROGATE && code_point <= LAST_SURROGATE))
		code_point = '?';

	size_t more = 0;
	while (code_point > lengths[more].last)
		more++;

	*out++ = (char)(lengths[more].lead | code_point >> more * UTF8_PAYLOAD_BITS);
	while (more--)
		*out++ = (char)(UTF8_CONTINUATION | (code_point >> more * UTF8_PAYLOAD_BITS & UTF8_PAYLOAD_MASK));
	return out;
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
		out = put_utf8(out, reader_unsigned(&items, width));
	*out = '\0';
	return true;
}
