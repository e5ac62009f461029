#include "runtime/v8/record.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"
#include "base/text.h"

#define FIRST_LEAD 0xd800
#define FIRST_TRAIL 0xdc00
#define SURROGATE_BITS 10
#define FIRST_PAIRED 0x10000

struct v8_record v8_record_of(const void *bytes, size_t size)
{
	struct v8_record record = { .items = reader_of(bytes, size) };

	record.tid = reader_unsigned(&record.items, sizeof(struct v8_head));
	return record;
}

/* Copies the next item. False, with the reader where it was, if that is not of this type. */
static bool take_item(struct reader *items, enum v8_item_type type, void *ret, size_t size)
{
	if (items->failed || reader_left(items) < size || items->bytes[items->position] != type)
		return false;
	memcpy(ret, reader_bytes(items, size), size);
	return true;
}

static struct reader items_at(const struct v8_record *record, uint16_t at)
{
	struct reader items = reader_of(record->items.bytes, at ? record->items.size : 0);

	reader_seek(&items, at);
	return items;
}

struct piece {
	size_t character_bytes;
	struct reader characters;
};

static bool take_piece(struct reader *items, enum v8_item_type type, struct piece *ret)
{
	struct v8_text_item item;
	if (!take_item(items, type, &item, sizeof(item)))
		return false;

	const void *characters = reader_bytes(items, (item.size + V8_ITEM_ALIGNMENT - 1) & -V8_ITEM_ALIGNMENT);
	*ret = (struct piece){ item.character_bytes, reader_of(characters, item.size) };
	return characters && item.character_bytes <= sizeof(uint16_t);
}

bool v8_record_next(struct v8_record *record, struct v8_note *ret)
{
	struct reader *items = &record->items;
	struct v8_function function;
	struct piece piece;

	while (take_piece(items, V8_ITEM_TEXT, &piece) || take_piece(items, V8_ITEM_MORE_TEXT, &piece) ||
	       take_item(items, V8_ITEM_SCRIPT, &function.script, sizeof(function.script)) ||
	       take_item(items, V8_ITEM_FUNCTION, &function.item, sizeof(function.item)))
		continue;

	ret->type = take_item(items, V8_ITEM_FRAME, &ret->frame, sizeof(ret->frame)) ? V8_ITEM_FRAME : V8_ITEM_CODE;
	return ret->type == V8_ITEM_FRAME || take_item(items, V8_ITEM_CODE, &ret->code, sizeof(ret->code));
}

bool v8_record_function(const struct v8_record *record, uint16_t at, struct v8_function *ret)
{
	struct reader items = items_at(record, at);

	*ret = (struct v8_function){ 0 };
	if (!take_item(&items, V8_ITEM_FUNCTION, &ret->item, sizeof(ret->item)))
		return false;
	items = items_at(record, ret->item.script);
	return !ret->item.script || take_item(&items, V8_ITEM_SCRIPT, &ret->script, sizeof(ret->script));
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return (unit - first) >> SURROGATE_BITS == 0;
}

static uint32_t take_character(struct piece *piece)
{
	uint32_t unit = reader_unsigned(&piece->characters, piece->character_bytes);
	struct reader rest = piece->characters;
	uint32_t trail = reader_unsigned(&rest, piece->character_bytes);

	if (!is_surrogate(unit, FIRST_LEAD) || !is_surrogate(trail, FIRST_TRAIL))
		return unit;
	piece->characters = rest;
	return FIRST_PAIRED + ((unit - FIRST_LEAD) << SURROGATE_BITS) + (trail - FIRST_TRAIL);
}

void v8_record_text(const struct v8_record *record, uint16_t at, struct v8_text *ret)
{
	struct reader items = items_at(record, at);
	size_t room = V8_MAX_TEXT_BYTES;
	char *out = ret->utf8;
	struct piece piece;

	for (enum v8_item_type type = V8_ITEM_TEXT; take_piece(&items, type, &piece); type = V8_ITEM_MORE_TEXT) {
		if (!piece.character_bytes || piece.characters.size > room) {
			out = stpcpy(out, V8_CUT_MARK);
			break;
		}
		room -= piece.characters.size;
		while (reader_left(&piece.characters) >= piece.character_bytes)
			out = text_encode_utf8(out, take_character(&piece));
	}
	*out = '\0';
}

uint64_t v8_record_text_hash(const struct v8_record *record, uint16_t at)
{
	struct reader items = items_at(record, at);
	uint64_t hashes[2] = { 0 };
	struct piece piece;

	for (enum v8_item_type type = V8_ITEM_TEXT; take_piece(&items, type, &piece); type = V8_ITEM_MORE_TEXT) {
		hashes[1] = hash_bytes(piece.characters.bytes, piece.characters.size) + piece.character_bytes;
		hashes[0] = hash_bytes(hashes, sizeof(hashes));
	}
	return hashes[0];
}
