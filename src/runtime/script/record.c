#include "runtime/script/record.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"

/* A handle is the offset of a frame's item, and above it that of its place's. */
#define PLACE_SHIFT 16

struct script_record script_record_of(const void *bytes, size_t size)
{
	struct script_stack stack;

	if (size < sizeof(stack))
		return (struct script_record){ .end = SCRIPT_END_NO_FRAMES };
	memcpy(&stack, bytes, sizeof(stack));
	if (stack.item_bytes > MIN(size - sizeof(stack), SCRIPT_NO_ITEM) || stack.end > SCRIPT_END_UNREADABLE)
		return (struct script_record){ .end = SCRIPT_END_UNREADABLE };

	return (struct script_record){ stack.end, stack.is_in_fiber,
				       reader_of((const char *)bytes + sizeof(stack), stack.item_bytes) };
}

/* False, and zeroes, unless a whole item of that type is there. */
static bool read_item(const struct script_record *record, size_t at, enum script_item_type type, void *ret, size_t size)
{
	const uint8_t *items = record->items.bytes;
	bool is_there = at + size <= record->items.size && items[at] == type;

	if (is_there)
		memcpy(ret, items + at, size);
	else
		memset(ret, 0, size);
	return is_there;
}

/* A text ends at a NUL, as the name of an anonymous class does in PHP. */
static struct reader read_text(const struct script_record *record, size_t at)
{
	struct script_text_item item;
	size_t start = at + sizeof(item);

	if (!read_item(record, at, SCRIPT_ITEM_TEXT, &item, sizeof(item)) || item.size > SCRIPT_MAX_TEXT_BYTES ||
	    start + item.size > record->items.size)
		return reader_of("", 0);

	const char *text = (const char *)record->items.bytes + start;
	return reader_of(text, strnlen(text, item.size));
}

/* The frames beyond the outermost evaluator's are built in, and go with it. */
static void close_last_call(struct splice *splice)
{
	struct splice_call *calls = splice->calls.items;
	size_t count = splice->calls.count;

	if (count > 1 && calls[count - 1].is_open) {
		calls[count - 2].count += calls[count - 1].count;
		splice->calls.count--;
	}
}

int script_record_splice(const struct script_record *record, struct splice *splice)
{
	enum splice_end end = record->end == SCRIPT_END_ROOT        ? SPLICE_END_ROOT
			      : record->end == SCRIPT_END_NO_FRAMES ? SPLICE_END_NO_FRAMES
								    : SPLICE_END_CUT;
	uint64_t place_at = SCRIPT_NO_ITEM;

	splice->frames.count = 0;
	splice->calls.count = 0;
	for (size_t at = 0, size; at < record->items.size; at += size) {
		struct script_text_item text;
		struct script_place_item place;
		struct script_frame_item frame;

		if (read_item(record, at, SCRIPT_ITEM_TEXT, &text, sizeof(text))) {
			size = (sizeof(text) + text.size + SCRIPT_ITEM_ALIGNMENT - 1) & -SCRIPT_ITEM_ALIGNMENT;
		} else if (read_item(record, at, SCRIPT_ITEM_PLACE, &place, sizeof(place))) {
			size = sizeof(place);
			place_at = at;
		} else if (read_item(record, at, SCRIPT_ITEM_FRAME, &frame, sizeof(frame))) {
			size = sizeof(frame);
			if (splice_add_frame(splice, TAKE_OR(place_at, SCRIPT_NO_ITEM) << PLACE_SHIFT | at) ||
			    (frame.flags & SCRIPT_ENDS_CALL && splice_end_call(splice, NULL)))
				return -ENOMEM;
		} else {
			end = SPLICE_END_CUT;
			break;
		}
	}

	if (end == SPLICE_END_ROOT)
		close_last_call(splice);
	return splice_join(splice, end, SPLICE_SPARE_EVALUATORS | (record->is_in_fiber ? 0 : SPLICE_BY_COUNT));
}

static struct script_frame_item read_frame(const struct script_record *record, uint64_t handle,
					   struct script_place_item *ret_place)
{
	struct script_frame_item frame;

	read_item(record, (uint16_t)handle, SCRIPT_ITEM_FRAME, &frame, sizeof(frame));
	read_item(record, handle >> PLACE_SHIFT, SCRIPT_ITEM_PLACE, ret_place, sizeof(*ret_place));
	frame.flags &= ~SCRIPT_ENDS_CALL;
	return frame;
}

static void copy_text(const struct script_record *record, size_t at, char ret[SCRIPT_MAX_TEXT_BYTES + 1])
{
	struct reader text = read_text(record, at);

	memcpy(ret, text.bytes, text.size);
	ret[text.size] = '\0';
}

void script_record_frame(const struct script_record *record, uint64_t handle, struct script_frame *ret)
{
	struct script_frame_item frame = read_frame(record, handle, &ret->place);

	ret->flags = frame.flags;
	copy_text(record, frame.name, ret->name);
	copy_text(record, frame.owner, ret->owner);
	copy_text(record, frame.file, ret->file);
}

static uint64_t hash_text(const struct script_record *record, size_t at)
{
	struct reader text = read_text(record, at);
	return hash_bytes(text.bytes, text.size);
}

void script_record_key(const struct script_record *record, uint64_t handle, uint64_t ret[SCRIPT_KEY_WORDS])
{
	struct script_place_item place;
	struct script_frame_item frame = read_frame(record, handle, &place);
	const uint64_t rest[] = { frame.flags, place.position, place.code };
	const uint64_t key[SCRIPT_KEY_WORDS] = { hash_text(record, frame.name), hash_text(record, frame.owner),
						 hash_text(record, frame.file), hash_bytes(rest, sizeof(rest)) };

	memcpy(ret, key, sizeof(key));
}
