/* The walk from a thread to the record of its Python frames, in steps that a BPF loop can take. BPF compiles it for
 * running threads and user space for sleeping ones. The includer first defines
 *
 *     PYTHON_READ(walk, destination, size, address)   0 if all of it was read from the target
 *     PYTHON_OUTPUT(walk)                             PYTHON_MAX_STACK_BYTES of room for the record, or NULL
 *     PYTHON_PART                                     what precedes a function that several others call
 *
 * Masks and checks that look needless show the verifier that an access is in bounds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/python/abi.h"

#define PYTHON_MAX_SEARCH_STEPS 1024
#define PYTHON_MAX_FRAME_STEPS 2048
#define PYTHON_STEP_BYTES 640 /* more than one step adds to a record */
#define PYTHON_LAST_ITEM (PYTHON_MAX_STACK_BYTES - 2 * PYTHON_MAX_TEXT_BYTES)
#define PYTHON_POINTER_TAGS 3
#define PYTHON_OBJECT_ALIGNMENT 16

#define PYTHON_STRING_KIND 7
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16

#define PYTHON_INLINE static inline __attribute__((always_inline))

/* Keeps the compiler from using a value before its check, or a copy that was not checked. */
#define PYTHON_PIN(variable) __asm__ volatile("" : "+r"(variable))

#define PYTHON_FIELD(type, walk, offset) ((walk)->block.as##type[(offset) % PYTHON_BLOCK_BYTES / sizeof(type)])

/* 0 if it cannot be read. */
PYTHON_PART __u64 python_pointer(struct python_walk *walk, __u64 address)
{
	return !walk || PYTHON_READ(walk, &walk->word, sizeof(walk->word), address) ? 0 : walk->word;
}

PYTHON_INLINE bool python_read_block(struct python_walk *walk, __u64 address, __u64 size)
{
	PYTHON_PIN(size);
	return size <= PYTHON_BLOCK_BYTES && !PYTHON_READ(walk, &walk->block, size, address);
}

/* Where the next item goes. Steps see to it that there is room. */
PYTHON_INLINE void *python_next_item(struct python_walk *walk)
{
	__u8 *output = PYTHON_OUTPUT(walk);
	__u64 at = walk->stack.item_bytes;
	PYTHON_PIN(at);
	if (!output || at > PYTHON_LAST_ITEM)
		return NULL;
	PYTHON_PIN(at);
	return output + sizeof(struct python_stack) + at;
}

/* Returns where the item is. */
PYTHON_INLINE int python_commit(struct python_walk *walk, __u32 size)
{
	__u16 at = walk->stack.item_bytes;
	walk->stack.item_bytes += (size + PYTHON_ITEM_ALIGNMENT - 1) & -PYTHON_ITEM_ALIGNMENT;
	return at;
}

PYTHON_INLINE __u64 python_seen_slot(__u64 object)
{
	__u64 slot = object / PYTHON_OBJECT_ALIGNMENT;
	PYTHON_PIN(slot);
	return slot % PYTHON_SEEN_OBJECTS;
}

PYTHON_INLINE bool python_has_seen(const struct python_walk *walk, __u64 object, int *ret_item)
{
	__u64 slot = python_seen_slot(object);
	*ret_item = walk->seen_items[slot];
	return (walk->seen_slots >> slot & 1) && walk->seen_objects[slot] == object;
}

PYTHON_INLINE int python_remember(struct python_walk *walk, __u64 object, int item)
{
	__u64 slot = python_seen_slot(object);
	walk->seen_slots |= 1ull << slot;
	walk->seen_objects[slot] = object;
	walk->seen_items[slot] = item;
	return item;
}

/* Returns the string's item. Of a long one it keeps the end, which says the most. */
PYTHON_PART int python_add_text(struct python_walk *walk, __u64 string)
{
	if (!walk || !string)
		return PYTHON_NO_ITEM;

	int seen = 0;
	if (python_has_seen(walk, string, &seen))
		return seen;

	const struct python_layout *layout = &walk->process.layout;
	struct python_text_item *item = python_next_item(walk);
	if (!item || !python_read_block(walk, string, layout->string_state + sizeof(__u32)))
		return PYTHON_NO_ITEM;

	__u32 state = PYTHON_FIELD(__u32, walk, layout->string_state) >> layout->string_kind_bit;
	if (!(state & PYTHON_STRING_COMPACT))
		return PYTHON_NO_ITEM;

	__u64 text = string + (state & PYTHON_STRING_ASCII ? layout->string_ascii_text : layout->string_wide_text);
	__u64 whole_bytes = PYTHON_FIELD(__u64, walk, layout->string_length) * (state & PYTHON_STRING_KIND);
	__u64 size = whole_bytes;
	PYTHON_PIN(size);
	if (size > PYTHON_MAX_TEXT_BYTES)
		size = PYTHON_MAX_TEXT_BYTES;
	if (PYTHON_READ(walk, item + 1, size, text + whole_bytes - size))
		return PYTHON_NO_ITEM;

	*item = (struct python_text_item){ PYTHON_ITEM_TEXT, state & PYTHON_STRING_KIND, size };
	return python_remember(walk, string, python_commit(walk, sizeof(*item) + size));
}

/* Returns the item of walk->frame's code object, or PYTHON_NO_ITEM if there is none at that address. */
PYTHON_PART int python_add_code(struct python_walk *walk, __u64 address)
{
	if (!walk || !address)
		return PYTHON_NO_ITEM;

	int seen = 0;
	if (python_has_seen(walk, address, &seen))
		return seen;

	const struct python_layout *layout = &walk->process.layout;
	if (!python_read_block(walk, address, layout->code_name + sizeof(__u64)) ||
	    PYTHON_FIELD(__u64, walk, layout->object_type) != walk->process.code_type)
		return PYTHON_NO_ITEM;

	__u64 file = PYTHON_FIELD(__u64, walk, layout->code_file);
	__u32 first_line = PYTHON_FIELD(__u32, walk, layout->code_first_line);
	int name_item = python_add_text(walk, PYTHON_FIELD(__u64, walk, layout->code_name));
	int file_item = python_add_text(walk, file);
	struct python_code_item *item = python_next_item(walk);
	if (!item)
		return PYTHON_NO_ITEM;

	*item = (struct python_code_item){ PYTHON_ITEM_CODE, .name = name_item, .file = file_item,
					   .first_line = first_line, .address = address };
	if (layout->frame_locals)
		item->argument = python_pointer(walk, walk->frame + layout->frame_locals);
	if (item->argument)
		item->argument_type = python_pointer(walk, item->argument + layout->object_type);
	return python_remember(walk, address, python_commit(walk, sizeof(*item)));
}

PYTHON_INLINE bool python_add_frame(struct python_walk *walk, __u64 code, __u32 instruction)
{
	int code_item = python_add_code(walk, code);
	struct python_frame_item *item = python_next_item(walk);
	if (!item || code_item == PYTHON_NO_ITEM)
		return false;

	__u16 start = walk->process.layout.code_instructions;
	*item = (struct python_frame_item){ PYTHON_ITEM_FRAME, .code = code_item };
	item->instruction = (__s32)(start ? instruction - (code + start) : instruction);
	python_commit(walk, sizeof(*item));
	walk->added_frame = walk->frame;
	return true;
}

PYTHON_PART int python_add_call(struct python_walk *walk, __u64 stack_address)
{
	struct python_call_item *item = walk ? python_next_item(walk) : NULL;
	if (!item)
		return PYTHON_NO_ITEM;

	*item = (struct python_call_item){ PYTHON_ITEM_CALL, .stack_address = stack_address };
	return python_commit(walk, sizeof(*item));
}

PYTHON_INLINE int python_stop(struct python_walk *walk, enum python_end end)
{
	walk->stack.end = end;
	return false;
}

PYTHON_INLINE void python_begin_frames(struct python_walk *walk)
{
	walk->seen_slots = 0;
	walk->stack = (struct python_stack){ .end = PYTHON_END_TOO_DEEP };
}

/* 3.11 and 3.12 link a new call before they set its frame, which until then is whatever was on the stack. So a first
 * call that does not lead to the one before it is left out. */
PYTHON_PART int python_fail(struct python_walk *walk)
{
	if (!walk)
		return false;
	if (!walk->is_unsure || !walk->outer_frame)
		return python_stop(walk, PYTHON_END_UNREADABLE);

	python_begin_frames(walk);
	walk->is_unsure = false;
	walk->call = python_pointer(walk, walk->call + walk->process.layout.call_previous);
	walk->frame = walk->outer_frame;
	return true;
}

/* Adds walk->frame to the record and moves on to its caller. False when the walk has ended. */
PYTHON_PART int python_frame_step(struct python_walk *walk)
{
	if (!walk)
		return false;

	const struct python_layout *layout = &walk->process.layout;
	if (walk->stack.item_bytes > PYTHON_LAST_ITEM - PYTHON_STEP_BYTES)
		return python_stop(walk, PYTHON_END_TOO_DEEP);
	if (!python_read_block(walk, walk->frame,
			       layout->frame_entry ? layout->frame_entry + sizeof(__u8)
						   : layout->frame_instruction + sizeof(__u32)))
		return python_fail(walk);

	__u64 previous = PYTHON_FIELD(__u64, walk, layout->frame_previous);
	__u64 code = PYTHON_FIELD(__u64, walk, layout->frame_code) & ~(__u64)PYTHON_POINTER_TAGS;
	__u32 instruction = PYTHON_FIELD(__u32, walk, layout->frame_instruction);
	__u8 entry = PYTHON_FIELD(__u8, walk, layout->frame_entry);
	bool ends_call = layout->style == PYTHON_STYLE_FRAME_PER_CALL || entry >= layout->entry_owner;
	if (walk->is_unsure && ends_call != (previous == walk->outer_frame))
		return python_fail(walk);

	if (ends_call && layout->style == PYTHON_STYLE_ENTRY_FRAME) {
		python_add_call(walk, walk->frame);
	} else if (!python_add_frame(walk, code, instruction)) {
		return python_fail(walk);
	} else if (ends_call && walk->call) {
		python_add_call(walk, walk->call);
		walk->call = python_pointer(walk, walk->call + layout->call_previous);
	}

	walk->is_unsure &= !ends_call;
	walk->frame = previous;
	if (previous)
		return true;

	walk->stack.root_argument =
		python_pointer(walk, walk->added_frame + layout->frame_arguments) & ~(__u64)PYTHON_POINTER_TAGS;
	return python_stop(walk, ends_call ? PYTHON_END_ROOT : PYTHON_END_UNREADABLE);
}

/* Whether walk->thread is the state of our thread and has frames; if so, walk->frame is the leaf. A state without
 * frames may be another's: it bears the id of the thread that made it until its own has started. */
PYTHON_PART int python_claim_thread(struct python_walk *walk)
{
	if (!walk)
		return false;

	const struct python_layout *layout = &walk->process.layout;
	__u64 id = python_pointer(walk, walk->thread + layout->thread_id);
	if (!id || walk->thread_pointer - id > PYTHON_MAX_DESCRIPTOR_BYTES)
		return false;

	walk->call = layout->thread_call ? python_pointer(walk, walk->thread + layout->thread_call) : 0;
	walk->is_unsure = !layout->thread_frame;
	if (layout->thread_frame) {
		walk->frame = python_pointer(walk, walk->thread + layout->thread_frame);
		return walk->frame != 0;
	}

	__u64 outer_call = python_pointer(walk, walk->call + layout->call_previous);
	walk->outer_frame = outer_call ? python_pointer(walk, outer_call + layout->call_frame) : 0;
	walk->frame = python_pointer(walk, walk->call + layout->call_frame);
	if (!walk->frame && walk->outer_frame) {
		walk->call = outer_call;
		walk->frame = walk->outer_frame;
		walk->is_unsure = false;
	}
	return walk->frame != 0;
}

/* Looks at one interpreter or one thread. False when the search has ended: in walk->frame, if it found our thread. */
PYTHON_PART int python_search_step(struct python_walk *walk)
{
	if (!walk)
		return false;

	const struct python_layout *layout = &walk->process.layout;
	if (walk->thread) {
		if (python_claim_thread(walk))
			return false;
		walk->thread = python_pointer(walk, walk->thread + layout->thread_next);
		return true;
	}
	if (!walk->interpreter)
		return false;

	walk->thread = python_pointer(walk, walk->interpreter + layout->interpreter_threads);
	walk->interpreter = python_pointer(walk, walk->interpreter + layout->interpreter_next);
	return true;
}

/* walk->process must be set. Next come search steps, and if they find a frame, python_begin_frames() and frame steps.
 */
PYTHON_INLINE void python_begin_search(struct python_walk *walk, __u64 thread_pointer)
{
	walk->thread_pointer = thread_pointer;
	walk->interpreter = python_pointer(walk, walk->process.runtime + walk->process.layout.runtime_interpreters);
	walk->thread = 0;
	walk->frame = 0;
	walk->stack = (struct python_stack){ .end = PYTHON_END_NO_FRAMES };
}

/* Returns the record's size. */
PYTHON_INLINE __u32 python_finish(struct python_walk *walk)
{
	struct python_stack *output = (struct python_stack *)PYTHON_OUTPUT(walk);
	if (!output)
		return 0;
	*output = walk->stack;
	return sizeof(*output) + walk->stack.item_bytes;
}
