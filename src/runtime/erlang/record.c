#include "runtime/erlang/record.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "runtime/erlang/leaf.h"
#include "runtime/erlang/walk.h"

#define ELIXIR_PREFIX "Elixir."
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define ATOM_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ_@" DIGITS

size_t erlang_walk_sleeper(struct script_walk *walk, bool may_search)
{
	return script_try_word(walk) || (may_search && script_search(walk)) ? script_write_record(walk) : 0;
}

void erlang_record_read(const void *bytes, size_t size, struct erlang_record *ret)
{
	*ret = (struct erlang_record){ .items = script_record_of(bytes, size) };

	struct reader items = ret->items.items;
	const uint8_t *head = reader_bytes(&items, sizeof(ret->head));
	if (head && *head == ERLANG_ITEM_HEAD)
		memcpy(&ret->head, head, sizeof(ret->head));
}

/* False at the end, and at anything that is not an item. */
static bool next_frame(struct reader *items, struct erlang_frame *ret)
{
	for (;;) {
		struct script_text_item text;
		ret->handle = items->size - reader_left(items);
		const uint8_t *start = reader_bytes(items, sizeof(text));
		if (!start)
			return false;

		memcpy(&text, start, sizeof(text));
		size_t size = text.type == SCRIPT_ITEM_FRAME
				      ? sizeof(ret->item)
				      : (sizeof(text) + text.size + SCRIPT_ITEM_ALIGNMENT - 1) & -SCRIPT_ITEM_ALIGNMENT;
		if (text.type > SCRIPT_ITEM_FRAME || !reader_bytes(items, size - sizeof(text)))
			return false;
		if (text.type == SCRIPT_ITEM_FRAME)
			return memcpy(&ret->item, start, size);
	}
}

int erlang_record_frames(const struct erlang_record *record, bool is_arm64, struct erlang_frames *ret)
{
	const struct erlang_head *head = &record->head;
	struct reader items = record->items.items;
	size_t code_bytes = MIN(head->code_bytes, sizeof(head->code));
	struct erlang_leaf leaf = (is_arm64 ? erlang_leaf_of_arm64 : erlang_leaf_of_x86)(
		head->code + sizeof(head->code) - code_bytes, code_bytes);
	struct erlang_frame frame;
	uint64_t last_address = 0;

	if (!head->type || !reader_seek(&items, sizeof(*head)))
		return 0;
	while (next_frame(&items, &frame)) {
		bool is_stale = frame.item.names.flags & ERLANG_FRAME_LINKED
					? !leaf.has_caller_in_link
					: frame.item.slot != ERLANG_NO_SLOT &&
						  frame.item.slot < (uint64_t)head->leaf_slot + leaf.new_slots;

		if (ret->frames.count && (is_stale || (frame.item.address && frame.item.address == last_address)))
			continue;
		last_address = frame.item.address;
		if (ARRAY_PUSH(ret->frames, frame))
			return -ENOMEM;
	}
	return 0;
}

static const char *quote_of(const char *atom)
{
	return strspn(atom, LOWER_CASE) && !atom[strspn(atom, ATOM_CHARACTERS)] ? "" : "'";
}

/* The compiler calls a fun in parse/2 "-parse/2-fun-0-". Returns the length of "parse/2", or 0. */
static int parent_length(const char *function)
{
	const char *slash = function[0] == '-' ? strrchr(function, '/') : NULL;
	size_t digits = slash ? strspn(slash + 1, DIGITS) : 0;

	return digits && slash[1 + digits] == '-' ? (int)(slash + digits - function) : 0;
}

void erlang_name_function(const char *module, const char *function, unsigned arity, char ret[ERLANG_NAME_BYTES])
{
	const char *module_quote = quote_of(module), *quote = quote_of(function);
	int parent = parent_length(function);

	if (!text_starts_with(module, ELIXIR_PREFIX))
		snprintf(ret, ERLANG_NAME_BYTES, "%s%s%s:%s%s%s/%u", module_quote, module, module_quote, quote,
			 function, quote, arity);
	else if (parent)
		snprintf(ret, ERLANG_NAME_BYTES, "anonymous fn/%u in %s.%.*s", arity, module + strlen(ELIXIR_PREFIX),
			 parent, function + 1);
	else
		snprintf(ret, ERLANG_NAME_BYTES, "%s.%s/%u", module + strlen(ELIXIR_PREFIX), function, arity);
}
