/* What BPF and user space share about an interpreter that keeps its frames in a list of its own: the record of one
 * thread's frames, and the state of a walk. A record carries its names as text, so it stays true when the interpreter
 * frees or moves them, or the process ends. */
#pragma once

#include <linux/types.h>

#include "abi/runtimes.h"

enum script_end {
	SCRIPT_END_ROOT,
	SCRIPT_END_NO_FRAMES,
	SCRIPT_END_TOO_DEEP,
	SCRIPT_END_UNREADABLE,
};

enum script_item_type {
	SCRIPT_ITEM_TEXT,
	SCRIPT_ITEM_FRAME,
	SCRIPT_ITEM_PLACE,
};

/* Items start at aligned offsets, with their type, and refer to earlier ones by offset. */
#define SCRIPT_ITEM_ALIGNMENT 8
#define SCRIPT_NO_ITEM 0xffff
#define SCRIPT_MAX_TEXT_BYTES 256
/* Without --lines only a path's last part is shown. */
#define SCRIPT_SHORT_PATH_BYTES 76

/* Followed by its bytes. */
struct script_text_item {
	__u8 type;
	__u8 unused;
	__u16 size;
};

enum script_frame_flag {
	/* It is the outermost frame of one call of the evaluator. */
	SCRIPT_ENDS_CALL = 1 << 0,
	/* Its function is written in C, and has no file. */
	SCRIPT_IS_BUILT_IN = 1 << 1,
	/* This and the higher bits are the language's own. */
	SCRIPT_FIRST_OWN_FLAG = 1 << 2,
};

struct script_frame_item {
	__u8 type;
	__u8 flags;
	__u16 name;
	__u16 owner; /* the class or package */
	__u16 file;
};

/* With --lines, before a frame: its line; or else its code, and the position in that. */
struct script_place_item {
	__u8 type;
	__u8 unused[3];
	__u32 position;
	__u64 code;
};

/* Followed by its items, the leaf first. */
struct script_stack {
	__u32 item_bytes;
	__u16 end;
	/* The thread is in a fiber, whose native stack has only the inner calls. */
	__u16 is_in_fiber;
};

/* What the daemon publishes. `own` is the language's, and has addresses as distances from the base. */
struct script_settings {
	__u64 wants_lines;
	__u64 own[RUNTIME_DATA_BYTES / sizeof(__u64) - 1];
};

#define SCRIPT_CURSOR_WORDS 8
#define SCRIPT_SEEN_BITS 6
#define SCRIPT_SEEN_OBJECTS (1 << SCRIPT_SEEN_BITS)

/* The state of runtime/script/walk.h. */
struct script_walk {
	struct script_settings settings;
	__u64 base;
	__u64 thread_pointer;
	__u64 context; /* in BPF, the scratch slot; else a struct script_memory */

	/* The interpreter's state for this thread, and the number of the thread-local word that may point to it. */
	__u64 state;
	__u64 search_step;
	/* Where that word is, if it is in a block of a library that was loaded with dlopen(); else 0. */
	__u64 late_word;
	/* The language's own. */
	__u64 cursor[SCRIPT_CURSOR_WORDS];

	struct script_stack stack;
	struct script_frame_item frame; /* the one that is being filled in */
	__u64 word;

	/* Strings that the record has already, and their items. */
	__u64 seen_slots; /* a bit for each that is in use */
	__u64 seen_objects[SCRIPT_SEEN_OBJECTS];
	__u16 seen_items[SCRIPT_SEEN_OBJECTS];
};

/* The language's parts of a walk, as its own types. */
#define SCRIPT_PART_AS(type, room)                                                                                     \
	({                                                                                                             \
		_Static_assert(sizeof(type) <= sizeof(room), #type " is too large");                                   \
		(type *)(room);                                                                                        \
	})
#define SCRIPT_OWN(type, settings) SCRIPT_PART_AS(type, (settings).own)
#define SCRIPT_CURSOR(type, walk) SCRIPT_PART_AS(type, (walk)->cursor)
