/* What the walker and the daemon share: where V8 keeps things, and the record of notes about one stack.
 *
 * A JavaScript frame is on the native stack and holds a pointer to its function, but the collector may move or free
 * that at any moment. So the walker copies the function's name while the thread stands still. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define V8_MAX_RECORD_BYTES 20480
#define V8_MAX_PIECE_BYTES 256
#define V8_MAX_TEXT_BYTES 512
#define V8_ITEM_ALIGNMENT 4
/* The record's head is at this offset, so no item is. */
#define V8_NO_ITEM 0

/* A pointer to an object is its address plus one. An integer is kept in the upper half of a word. */
#define V8_TAG 1
#define V8_INTEGER_SHIFT 32
#define V8_WORD 8
#define V8_ADDRESS_BITS 48
#define V8_ADDRESS_MASK ((1ULL << V8_ADDRESS_BITS) - 1)
#define V8_LOWEST_ADDRESS 0x10000

#define V8_INLINE static inline __attribute__((always_inline))

V8_INLINE bool v8_is_object(__u64 word)
{
	return word % V8_WORD == V8_TAG && word - V8_LOWEST_ADDRESS < V8_ADDRESS_MASK - V8_LOWEST_ADDRESS;
}

V8_INLINE __s32 v8_integer(__u64 word)
{
	return (__s32)(word >> V8_INTEGER_SHIFT);
}

/* Some fields that were tagged integers have become plain ones, in the lower half. */
V8_INLINE __u32 v8_either_integer(__u64 word)
{
	return (__u32)word ?: (__u32)v8_integer(word);
}

/* Below a frame's saved frame pointer are its context and its function. Other frames have a small marker first. */
#define V8_CONTEXT_BELOW 8
#define V8_FUNCTION_BELOW 16

/* Offsets in objects, and the numbers of their types. */
struct v8_layout {
	__u16 shared_type;
	__u16 scope_type;
	__u16 script_type;
	__u16 debug_info_type;

	__u8 function_shared;
	__u8 shared_name_or_scope;
	__u8 shared_script;
	__u8 shared_number;
	__u8 script_name;
	__u8 script_id;
	__u8 scope_variables;
	/* 0 where the range comes after the names. */
	__u8 scope_range;
};

/* Items follow. They refer to earlier ones by their offset from here. */
struct v8_head {
	/* Each thread that runs JavaScript has a heap of its own, and numbers its scripts itself. */
	__u32 tid;
};

enum v8_item_type {
	V8_ITEM_TEXT = 1,
	V8_ITEM_MORE_TEXT,
	V8_ITEM_SCRIPT,
	V8_ITEM_FUNCTION,
	V8_ITEM_FRAME,
	V8_ITEM_CODE,
};

/* One piece of a string, followed by its characters. The others come next, as V8_ITEM_MORE_TEXT. */
struct v8_text_item {
	__u8 type;
	/* 0 stands for the rest of a string that was too long. */
	__u8 character_bytes;
	__u16 size;
};

struct v8_script_item {
	__u8 type;
	__u8 unused;
	__u16 name;
	__s32 id;
	__s32 first_line; /* from 0 */
	__u64 address;
} __attribute__((packed, aligned(V8_ITEM_ALIGNMENT)));

struct v8_function_item {
	__u8 type;
	__u8 unused[3];
	__u16 name;
	/* V8's own functions have none. */
	__u16 script;
	/* Its number in the script, and its range there in characters. */
	__s32 number;
	__s32 start;
	__s32 end;
};

/* `where` of the function that is being entered, which has no frame yet. */
#define V8_IN_REGISTER 1

struct v8_frame_item {
	__u8 type;
	__u8 unused;
	__u16 function;
	/* The lower half of the frame pointer. In a struct v8_place, the position in the script. */
	__u32 where;
};

/* Lets the daemon tell whether the code at an address is still what ran. */
struct v8_code_item {
	__u32 type : 8;
	__u32 address : 24;
	__u32 hash;
};

#define V8_CHUNK_WORDS 64
#define V8_LINKS 8
#define V8_SEEN_OBJECTS 64
#define V8_PENDING_STRINGS 8
#define V8_BLOCK_WORDS 16

/* A string that is being read. It is a tree, whose leaves are the pieces. */
struct v8_string {
	__u64 pending[V8_PENDING_STRINGS];
	__u32 pending_count;
	/* The part of the next piece that a slice has chosen. */
	__u32 is_slice;
	__u32 slice_start;
	__u32 slice_length;
	/* The last piece. */
	__u64 characters;
	__u32 length;
	__u32 character_bytes;
};

struct v8_walk {
	struct v8_layout layout;
	__u64 context;
	__u32 record_bytes;
	__u32 text_bytes;
	__u64 word;
	__u64 block[V8_BLOCK_WORDS];
	struct v8_string string;
	struct v8_function_item function;
	/* Objects that are in the record already: the address, and above it the item. */
	__u64 seen[V8_SEEN_OBJECTS];

	/* The part of the stack that is being scanned, after the last two words of the part before. */
	__u64 chunk_address;
	__u64 stack_end;
	__u64 chunk[V8_FUNCTION_BELOW / V8_WORD + V8_CHUNK_WORDS];
	/* The last words that pointed up the stack, by the lower halves of their addresses and values. */
	__u32 link_count;
	struct v8_link {
		__u32 slot;
		__u32 target;
	} links[V8_LINKS];
};
