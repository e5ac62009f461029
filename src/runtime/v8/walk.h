/* Writes the notes about a stack (runtime/v8/abi.h), in steps that a BPF loop can take. BPF compiles it for running
 * threads, and reader.c for sleeping ones and for inlined functions. The includer first defines
 *
 *     V8_READ(walk, destination, size, address)   0 if all of it was read from the target
 *     V8_OUTPUT(walk)                             V8_MAX_RECORD_BYTES of room for the record, or NULL
 *     V8_PART                                     what precedes a function that several others call
 *
 * Masks and checks that look needless show the verifier that an access is in bounds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/v8/abi.h"

/* Keeps the compiler from using a value before its check, or a copy that was not checked. */
#define V8_PIN(variable) __asm__ volatile("" : "+r"(variable))

#define V8_FAILED (-1)
#define V8_LAST_ITEM (V8_MAX_RECORD_BYTES - V8_MAX_PIECE_BYTES - 2 * V8_WORD)
#define V8_HASH_FACTOR 0x9e3779b97f4a7c15ULL

#define V8_MAP_TYPE 12
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SCRIPT_FIRST_LINE 24

/* A string's type is a set of bits. */
#define V8_FIRST_OTHER_TYPE 128
#define V8_STRING_FORM 7
#define V8_STRING_ONE_BYTE 8
#define V8_STRING_UNCACHED 16
#define V8_STRING_LENGTH_WORD 1
#define V8_STRING_FIRST 16
#define V8_STRING_SECOND 24
#define V8_MAX_STRING_STEPS 32

enum v8_string_form {
	V8_STRING_FLAT = 0,
	V8_STRING_JOINED = 1,
	V8_STRING_EXTERNAL = 2,
	V8_STRING_SLICE = 3,
	V8_STRING_THIN = 5,
};

#define V8_SCOPE_FLAGS 8
#define V8_SCOPE_VARIABLE_COUNT 24
#define V8_SCOPE_HEAD_BYTES 32
#define V8_SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1 << 14)
/* From this many on, one hash table takes the place of the variables' names. */
#define V8_SCOPE_MANY_VARIABLES 75

#define V8_CODE_WORDS_BEFORE 2
#define V8_CODE_WORDS 3

#define V8_FIELD(walk, offset) ((walk)->block[v8_index((offset) / V8_WORD, V8_BLOCK_WORDS)])

V8_INLINE __u64 v8_index(__u64 number, __u64 count)
{
	V8_PIN(number);
	return number % count;
}

/* 0 if it cannot be read. */
V8_PART __u64 v8_field(struct v8_walk *walk, __u64 object, __u64 offset)
{
	return !walk || V8_READ(walk, &walk->word, sizeof(walk->word), object - V8_TAG + offset) ? 0 : walk->word;
}

/* Reads the start of an object into walk->block. Returns its type or V8_FAILED. */
V8_PART int v8_open(struct v8_walk *walk, __u64 object, __u64 size)
{
	V8_PIN(size);
	if (!walk || size > sizeof(walk->block) || !v8_is_object(object) ||
	    V8_READ(walk, walk->block, size, object - V8_TAG))
		return V8_FAILED;

	/* An object that the collector has just copied begins with the address of the copy. Its other fields, and what
	 * they point to, stay good until the collection ends, which it cannot while its thread stands still. */
	walk->word = walk->block[0];
	if (walk->word % V8_WORD == 0 && V8_READ(walk, &walk->word, sizeof(walk->word), walk->word))
		return V8_FAILED;
	if (!v8_is_object(walk->word) || V8_READ(walk, &walk->word, sizeof(__u16), walk->word - V8_TAG + V8_MAP_TYPE))
		return V8_FAILED;
	return (__u16)walk->word;
}

/* Where the next item goes. NULL once the record is full. */
V8_INLINE void *v8_next_item(struct v8_walk *walk)
{
	__u8 *output = V8_OUTPUT(walk);
	__u64 at = walk->record_bytes;
	V8_PIN(at);
	if (!output || at > V8_LAST_ITEM)
		return NULL;
	V8_PIN(at);
	return output + at;
}

/* Returns where the item is. */
V8_INLINE int v8_commit(struct v8_walk *walk, __u32 size)
{
	__u16 at = walk->record_bytes;
	walk->record_bytes += (size + V8_ITEM_ALIGNMENT - 1) & -V8_ITEM_ALIGNMENT;
	return at;
}

V8_INLINE __u64 *v8_seen_slot(struct v8_walk *walk, __u64 address)
{
	return &walk->seen[v8_index(address * V8_HASH_FACTOR >> V8_INTEGER_SHIFT, V8_SEEN_OBJECTS)];
}

/* Any word may have been tried as the address of code, so the type must match too. It fits in an item's lowest bits. */
V8_INLINE __u64 v8_seen_word(enum v8_item_type type, __u64 address, __u64 item)
{
	return (item | type % V8_ITEM_ALIGNMENT) << V8_ADDRESS_BITS | address;
}

V8_INLINE int v8_recall(struct v8_walk *walk, enum v8_item_type type, __u64 address)
{
	__u64 seen = *v8_seen_slot(walk, address), item = seen >> V8_ADDRESS_BITS & -V8_ITEM_ALIGNMENT;
	return seen == v8_seen_word(type, address, item) ? (int)item : V8_NO_ITEM;
}

V8_INLINE int v8_remember(struct v8_walk *walk, enum v8_item_type type, __u64 address, int item)
{
	*v8_seen_slot(walk, address) = v8_seen_word(type, address, item);
	return item;
}

V8_INLINE bool v8_string_push(struct v8_string *string, __u64 part)
{
	string->pending[v8_index(string->pending_count, V8_PENDING_STRINGS)] = part;
	return string->pending_count++ < V8_PENDING_STRINGS;
}

V8_INLINE void v8_string_begin(struct v8_string *string, __u64 object)
{
	string->pending_count = 0;
	string->is_slice = false;
	v8_string_push(string, object);
}

/* Opens the next of a string's pending parts. Returns 1 if that gave a piece, 0 if not yet, or V8_FAILED. */
V8_PART int v8_string_step(struct v8_walk *walk)
{
	if (!walk)
		return V8_FAILED;

	struct v8_string *string = &walk->string;
	__u64 object = string->pending[v8_index(--string->pending_count, V8_PENDING_STRINGS)];
	__u32 type = v8_open(walk, object, V8_STRING_FIRST), form = type & V8_STRING_FORM;
	if (type >= V8_FIRST_OTHER_TYPE || (form == V8_STRING_EXTERNAL && type & V8_STRING_UNCACHED))
		return V8_FAILED;

	string->length = v8_integer(walk->block[V8_STRING_LENGTH_WORD]);
	if (form == V8_STRING_JOINED && !v8_string_push(string, v8_field(walk, object, V8_STRING_SECOND)))
		return V8_FAILED;
	if (form == V8_STRING_SLICE) {
		string->is_slice = true;
		string->slice_start = v8_integer(v8_field(walk, object, V8_STRING_SECOND));
		string->slice_length = string->length;
	}
	if (form != V8_STRING_FLAT && form != V8_STRING_EXTERNAL)
		return v8_string_push(string, v8_field(walk, object, V8_STRING_FIRST)) ? 0 : V8_FAILED;

	string->character_bytes = type & V8_STRING_ONE_BYTE ? sizeof(__u8) : sizeof(__u16);
	string->characters =
		form == V8_STRING_FLAT ? object - V8_TAG + V8_STRING_FIRST : v8_field(walk, object, V8_STRING_SECOND);
	if (string->is_slice) {
		string->characters += (__u64)string->slice_start * string->character_bytes;
		string->length = string->slice_length;
		string->is_slice = false;
	}
	return 1;
}

/* Of a long piece it keeps the end, which says the most. Returns whether it was added. */
V8_PART int v8_add_piece(struct v8_walk *walk, __u32 first_item)
{
	struct v8_text_item *item = walk ? v8_next_item(walk) : NULL;
	if (!item)
		return false;

	__u64 whole_bytes = (__u64)walk->string.length * walk->string.character_bytes, size = whole_bytes;
	V8_PIN(size);
	if (size > V8_MAX_PIECE_BYTES)
		size = V8_MAX_PIECE_BYTES;
	if (size && V8_READ(walk, item + 1, size, walk->string.characters + whole_bytes - size))
		return false;

	*item = (struct v8_text_item){ walk->record_bytes == first_item ? V8_ITEM_TEXT : V8_ITEM_MORE_TEXT,
				       walk->string.character_bytes, size };
	walk->text_bytes += size;
	v8_commit(walk, sizeof(*item) + size);
	return true;
}

/* Returns the string's item; V8_NO_ITEM if it is empty or no string; or V8_FAILED. */
V8_PART int v8_add_text(struct v8_walk *walk, __u64 object)
{
	if (!walk)
		return V8_FAILED;
	if (!(object & V8_TAG))
		return V8_NO_ITEM;

	int type = v8_open(walk, object, V8_STRING_FIRST);
	if (type == V8_FAILED)
		return V8_FAILED;
	if (type >= V8_FIRST_OTHER_TYPE || !v8_integer(walk->block[V8_STRING_LENGTH_WORD]))
		return V8_NO_ITEM;

	__u16 item = walk->record_bytes;
	walk->text_bytes = 0;
	v8_string_begin(&walk->string, object);
	for (int step = 0; step < V8_MAX_STRING_STEPS; step++) {
		int found = v8_string_step(walk);
		if (found == V8_FAILED || (found && !v8_add_piece(walk, item)))
			return V8_FAILED;
		if (!walk->string.pending_count)
			return item;
		if (walk->text_bytes > V8_MAX_TEXT_BYTES - V8_MAX_PIECE_BYTES)
			break;
	}
	walk->string.character_bytes = 0;
	return v8_add_piece(walk, item) ? item : V8_FAILED;
}

/* Returns the script's item, V8_NO_ITEM if the function has none, or V8_FAILED. */
V8_INLINE int v8_add_script(struct v8_walk *walk, __u64 script)
{
	int seen = v8_recall(walk, V8_ITEM_SCRIPT, script);
	if (seen)
		return seen;

	/* Up to V8 11, a function that has breakpoints or coverage has its script one step further away. */
	int type = v8_open(walk, script, V8_WORD);
	if (type == walk->layout.debug_info_type)
		script = v8_field(walk, script, V8_DEBUG_INFO_SCRIPT);
	else if (type != walk->layout.script_type)
		return type == V8_FAILED ? V8_FAILED : V8_NO_ITEM;

	int name = v8_add_text(walk, v8_field(walk, script, walk->layout.script_name));
	if (name == V8_FAILED)
		return V8_FAILED;
	type = v8_open(walk, script, walk->layout.script_id + V8_WORD);
	struct v8_script_item *item = v8_next_item(walk);
	if (!item || type != walk->layout.script_type)
		return item && type != V8_FAILED ? V8_NO_ITEM : V8_FAILED;

	*item = (struct v8_script_item){ V8_ITEM_SCRIPT, .name = name,
					 .id = v8_integer(V8_FIELD(walk, walk->layout.script_id)),
					 .first_line = v8_integer(V8_FIELD(walk, V8_SCRIPT_FIRST_LINE)),
					 .address = script };
	return v8_remember(walk, V8_ITEM_SCRIPT, script, v8_commit(walk, sizeof(*item)));
}

/* A compiled function has its name in its ScopeInfo, after its variables, and then the name that V8 inferred from where
 * it was assigned. Sets the range in walk->function, and returns as v8_add_text(). */
V8_INLINE int v8_add_name(struct v8_walk *walk, __u64 scope)
{
	if (v8_open(walk, scope, V8_WORD) != walk->layout.scope_type)
		return v8_add_text(walk, scope);
	if (V8_READ(walk, walk->block, V8_SCOPE_HEAD_BYTES, scope - V8_TAG))
		return V8_FAILED;

	__u32 flags = v8_either_integer(V8_FIELD(walk, V8_SCOPE_FLAGS));
	__u64 variables = (__u32)v8_integer(V8_FIELD(walk, V8_SCOPE_VARIABLE_COUNT));
	__u64 words = variables + (variables < V8_SCOPE_MANY_VARIABLES ? variables : 1);
	__u64 at = walk->layout.scope_variables + (words + !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE)) * V8_WORD;
	int name = V8_NO_ITEM;

	if (flags & V8_SCOPE_HAS_NAME) {
		name = v8_add_text(walk, v8_field(walk, scope, at));
		at += V8_WORD + V8_WORD;
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
		name = name ?: v8_add_text(walk, v8_field(walk, scope, at));
		at += V8_WORD;
	}
	at = walk->layout.scope_range ?: at;
	walk->function.start = v8_integer(v8_field(walk, scope, at));
	walk->function.end = v8_integer(v8_field(walk, scope, at + V8_WORD));
	return name;
}

/* Returns the item of a SharedFunctionInfo, or V8_NO_ITEM if there is none at that address. */
V8_PART int v8_add_function(struct v8_walk *walk, __u64 shared)
{
	if (!walk)
		return V8_NO_ITEM;

	int seen = v8_recall(walk, V8_ITEM_FUNCTION, shared);
	if (seen)
		return seen;

	const struct v8_layout *layout = &walk->layout;
	if (v8_open(walk, shared, layout->shared_number + sizeof(__s32)) != layout->shared_type)
		return V8_NO_ITEM;

	__u64 scope = V8_FIELD(walk, layout->shared_name_or_scope);
	walk->function = (struct v8_function_item){ V8_ITEM_FUNCTION,
						    .number = v8_integer(V8_FIELD(walk, layout->shared_number)) };
	int script = v8_add_script(walk, V8_FIELD(walk, layout->shared_script));
	if (script == V8_FAILED)
		return V8_NO_ITEM;
	walk->function.script = script;

	int name = v8_add_name(walk, scope);
	struct v8_function_item *item = v8_next_item(walk);
	if (!item || name == V8_FAILED)
		return V8_NO_ITEM;

	*item = walk->function;
	item->name = name;
	return v8_remember(walk, V8_ITEM_FUNCTION, shared, v8_commit(walk, sizeof(*item)));
}

/* Returns whether it was added. */
V8_INLINE bool v8_add_frame(struct v8_walk *walk, __u32 where, __u64 shared)
{
	int function = v8_add_function(walk, shared);
	struct v8_frame_item *item = v8_next_item(walk);
	if (!item || !function)
		return false;

	*item = (struct v8_frame_item){ V8_ITEM_FRAME, .function = function, .where = where };
	v8_commit(walk, sizeof(*item));
	return true;
}

/* `closure` is what a frame holds: a JSFunction. */
V8_INLINE bool v8_note_frame(struct v8_walk *walk, __u32 where, __u64 closure)
{
	return v8_is_object(closure) &&
	       v8_add_frame(walk, where, v8_field(walk, closure, walk->layout.function_shared));
}

/* Of the address and the bytes around it. 0 if they cannot be read. */
V8_INLINE __u32 v8_hash_code(struct v8_walk *walk, __u64 address)
{
	__u64 hash = address;

	if (V8_READ(walk, walk->block, (__u64)V8_CODE_WORDS * V8_WORD, address - (__u64)V8_CODE_WORDS_BEFORE * V8_WORD))
		return 0;
	for (int i = 0; i < V8_CODE_WORDS; i++)
		hash = ((hash ^ hash >> V8_INTEGER_SHIFT) + walk->block[i]) * V8_HASH_FACTOR;
	return hash >> V8_INTEGER_SHIFT | 1;
}

V8_PART int v8_note_code(struct v8_walk *walk, __u64 address)
{
	/* Above these bits, arm64 may have signed it. */
	address &= V8_ADDRESS_MASK;
	if (!walk || address < V8_LOWEST_ADDRESS || v8_recall(walk, V8_ITEM_CODE, address))
		return 0;

	__u32 hash = v8_hash_code(walk, address);
	struct v8_code_item *item = v8_next_item(walk);
	if (item && hash) {
		*item = (struct v8_code_item){ V8_ITEM_CODE, address, hash };
		v8_remember(walk, V8_ITEM_CODE, address, v8_commit(walk, sizeof(*item)));
	}
	return 0;
}

/* walk->layout and walk->context must be set. */
V8_INLINE void v8_begin(struct v8_walk *walk, __u32 tid)
{
	struct v8_head *head = (struct v8_head *)V8_OUTPUT(walk);

	if (head)
		head->tid = tid;
	walk->record_bytes = sizeof(*head);
	__builtin_memset(walk->seen, 0, sizeof(walk->seen));
}
