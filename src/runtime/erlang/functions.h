/* From an address in compiled code to a frame with its names. A module's memory is used again as soon as it is purged,
 * so all of this is read while the thread is still in the code. */
#pragma once

#include "runtime/erlang/scan.h"

/* Enough for a table of a million entries. */
#define ERLANG_SEARCH_STEPS 20
#define ERLANG_MAX_UTF8_BYTES 4

enum erlang_place {
	ERLANG_IN_NO_FUNCTION,
	ERLANG_IN_FUNCTION,
	ERLANG_PLACE_UNREADABLE,
};

/* In a sorted table, the last entry that begins with at most this address, or else the first. */
SCRIPT_PART __u64 erlang_search(struct script_walk *walk, __u64 table, __u64 count, __u64 entry_bytes, __u64 address)
{
	for (int step = 0; walk && step < ERLANG_SEARCH_STEPS && count > 1; step++) {
		__u64 half = count / 2, middle = table + half * entry_bytes;
		table = script_word(walk, middle) <= address ? middle : table;
		count -= half;
	}
	return table;
}

SCRIPT_INLINE bool erlang_range_holds(const struct erlang_range *range, __u64 address)
{
	return address >= range->start && address < range->end;
}

/* Returns an enum erlang_place, and leaves the function in the scan. */
SCRIPT_PART int erlang_find_function(struct script_walk *walk, __u64 address)
{
	ERLANG_STATE(walk, ERLANG_PLACE_UNREADABLE);

	if (!erlang_range_holds(&scan->module, address)) {
		__u64 range =
			erlang_search(walk, scan->modules.ranges, scan->modules.count, sizeof(scan->module), address);
		if (!ERLANG_READ(walk, scan->pair, range))
			return ERLANG_PLACE_UNREADABLE;
		if (!erlang_range_holds(&scan->pair, address))
			return ERLANG_IN_NO_FUNCTION;
		scan->module = scan->pair;
		scan->function_count = script_word(walk, scan->module.start);
	}

	/* The table has one more entry, for the end of the last function. Stubs lie on both sides of the functions. */
	__u64 table = scan->module.start + process->layout.module_functions;
	__u64 entry = erlang_search(walk, table, scan->function_count, ERLANG_WORD, address);
	if (!scan->function_count || !ERLANG_READ(walk, scan->function, entry))
		return ERLANG_PLACE_UNREADABLE;
	scan->function_index = (entry - table) / ERLANG_WORD;
	if (erlang_range_holds(&scan->function, address))
		return ERLANG_IN_FUNCTION;
	return (address < scan->function.start ? entry == table : scan->function_index + 1 == scan->function_count)
		       ? ERLANG_IN_NO_FUNCTION
		       : ERLANG_PLACE_UNREADABLE;
}

SCRIPT_INLINE bool erlang_is_atom(__u64 term)
{
	return term % (1 << ERLANG_ATOM_BITS) == ERLANG_ATOM_TAG;
}

/* Returns the item of its text, or SCRIPT_NO_ITEM. */
SCRIPT_PART int erlang_add_atom(struct script_walk *walk, __u64 term)
{
	ERLANG_STATE(walk, SCRIPT_NO_ITEM);
	if (!erlang_is_atom(term))
		return SCRIPT_NO_ITEM;
	int item = script_seen_text(walk, term);
	if (item != SCRIPT_NO_ITEM)
		return item;

	__u64 index = term >> ERLANG_ATOM_BITS;
	__u64 pages = script_word(walk, walk->base + process->atoms + ERLANG_ATOMS_PAGES);
	__u64 page = script_word(walk, pages + index / ERLANG_ATOMS_PER_PAGE * ERLANG_WORD);
	__u64 atom = script_word(walk, page + index % ERLANG_ATOMS_PER_PAGE * ERLANG_WORD);
	if (!ERLANG_READ(walk, scan->atom, atom + ERLANG_ATOM_LENGTH))
		return SCRIPT_NO_ITEM;

	__u64 text = scan->atom.text;
	if (process->layout.has_binary_atoms) {
		__u64 binary = text - ERLANG_TAG_BOXED;
		text = script_word(walk, binary) == ERLANG_SUB_BINARY_HEADER
			       ? script_word(walk, binary + ERLANG_SUB_BINARY_POINTER) & ~(__u64)ERLANG_TAG_MASK
			       : binary + ERLANG_BINARY_BYTES;
	}
	return script_add_text(walk, term, text, scan->atom.length, false);
}

/* Appends the head of a list of characters to the next item, in UTF-8. Returns the list's tail, or 0. */
SCRIPT_PART __u64 erlang_add_character(struct script_walk *walk, __u64 list)
{
	ERLANG_STATE(walk, 0);
	__u8 *item = script_next_item(walk);
	if (!item || !ERLANG_READ(walk, scan->pair, list - ERLANG_TAG_LIST))
		return 0;
	__u64 at = scan->text_bytes;
	SCRIPT_PIN(at);
	if (at > SCRIPT_MAX_TEXT_BYTES - ERLANG_MAX_UTF8_BYTES)
		return 0;

	/* NOLINTBEGIN(readability-magic-numbers): these are UTF-8's. */
	__u8 *text = item + sizeof(struct script_text_item) + at;
	__u64 code = scan->pair.start >> ERLANG_SMALL_BITS;
	__u64 more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	text[0] = more ? 0xff80 >> more | code >> 6 * more : code;
	for (__u64 i = 1; i < ERLANG_MAX_UTF8_BYTES; i++)
		text[i] = 0x80 | (code >> 6 * ((more - i) % ERLANG_MAX_UTF8_BYTES) & 0x3f);
	/* NOLINTEND(readability-magic-numbers) */
	scan->text_bytes += 1 + more;
	return scan->pair.end;
}

/* As erlang_add_atom(), for a list of characters. */
SCRIPT_PART int erlang_add_string(struct script_walk *walk, __u64 list)
{
	ERLANG_STATE(walk, SCRIPT_NO_ITEM);
	int seen = script_seen_text(walk, list);
	if (seen != SCRIPT_NO_ITEM)
		return seen;

	__u64 rest = list;
	scan->text_bytes = 0;
	for (int i = 0; i < SCRIPT_MAX_TEXT_BYTES && (rest & ERLANG_TAG_MASK) == ERLANG_TAG_LIST; i++)
		rest = erlang_add_character(walk, rest);
	struct script_text_item *item = script_next_item(walk);
	if (!item || !rest)
		return SCRIPT_NO_ITEM;

	__u64 slot = script_seen_slot(list);
	*item = (struct script_text_item){ SCRIPT_ITEM_TEXT, .size = scan->text_bytes };
	walk->seen_slots |= 1ull << slot;
	walk->seen_objects[slot] = list;
	return walk->seen_items[slot] = script_commit(walk, sizeof(*item) + item->size);
}

/* For the function in the scan. Returns the line, or 0, and sets the file of walk->frame. */
SCRIPT_PART __u32 erlang_find_line(struct script_walk *walk, __u64 address)
{
	ERLANG_STATE(walk, 0);
	__u64 table = script_word(walk, scan->module.start + ERLANG_MODULE_LINES);
	__u64 functions = table + sizeof(scan->lines);
	if (!ERLANG_READ(walk, scan->lines, table) ||
	    !ERLANG_READ(walk, scan->pair, functions + scan->function_index * ERLANG_WORD))
		return 0;

	__u64 count = (scan->pair.end - scan->pair.start) / ERLANG_WORD;
	__u64 place = erlang_search(walk, scan->pair.start, count, ERLANG_WORD, address);
	__u64 first = script_word(walk, functions);
	if (!count || !first || !ERLANG_READ(walk, scan->pair, place) || !erlang_range_holds(&scan->pair, address))
		return 0;

	__u32 location = script_half_word(walk, scan->lines.locations +
							(place - first) / ERLANG_WORD * scan->lines.location_bytes);
	if (scan->lines.location_bytes == sizeof(__u16))
		location = (__u16)location;
	if (location)
		walk->frame.file = erlang_add_string(
			walk, script_word(walk, scan->lines.files + (location >> ERLANG_LINE_BITS) * ERLANG_WORD));
	return location % (1 << ERLANG_LINE_BITS);
}

/* Fills in walk->frame, and scan->name. It is marked as missing unless a name is at this address. */
SCRIPT_PART int erlang_name_frame(struct script_walk *walk, __u64 name)
{
	ERLANG_STATE(walk, false);
	script_begin_frame(walk, ERLANG_FRAME_MISSING);
	if (!ERLANG_READ(walk, scan->name, name) || scan->name.arity > ERLANG_MAX_ARITY)
		return false;

	walk->frame.owner = erlang_add_atom(walk, scan->name.module);
	walk->frame.name = erlang_add_atom(walk, scan->name.function);
	if (walk->frame.owner == SCRIPT_NO_ITEM || walk->frame.name == SCRIPT_NO_ITEM)
		return false;
	walk->frame.flags = 0;
	return true;
}
