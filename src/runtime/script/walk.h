/* The walk from a thread to the record of its interpreter's frames, in steps that a BPF loop can take. BPF compiles it
 * for running threads, and user space for sleeping ones. A language's walk.h includes this file and defines the three
 * functions that are declared below.
 *
 * Masks and checks that look needless show the verifier that an access is in bounds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __bpf__
#include "runtime/script/access.bpf.h"
#else
#include "runtime/script/access.h"
#endif

#define SCRIPT_INLINE static inline __attribute__((always_inline))

/* Keeps the compiler from using a value before its check, or a copy that was not checked. */
#define SCRIPT_PIN(variable) __asm__ volatile("" : "+r"(variable))

#define SCRIPT_STEPS_PER_RUN 32
#define SCRIPT_MAX_FRAME_STEPS 2048
#define SCRIPT_NEAR_WORDS 2048
/* A thread has a vector of the libraries' blocks, with one or two words for each. */
#define SCRIPT_VECTOR_WORDS 64
#define SCRIPT_BLOCK_WORDS 12
#define SCRIPT_MAX_SEARCH_STEPS (SCRIPT_NEAR_WORDS + SCRIPT_VECTOR_WORDS * SCRIPT_BLOCK_WORDS)
/* From the thread pointer, in glibc. */
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define SCRIPT_THREAD_VECTOR 0
#else
#define SCRIPT_THREAD_VECTOR 8
#endif
#define SCRIPT_STEP_BYTES 1024 /* more than one step adds to a record */
#define SCRIPT_LAST_ITEM (RUNTIME_MAX_RECORD_BYTES - 2 * SCRIPT_MAX_TEXT_BYTES)
#define SCRIPT_UNTIL_NUL (~0ull)
#define SCRIPT_HASH_FACTOR 0x9e3779b97f4a7c15ull
#define SCRIPT_WORD_BITS 64
#define SCRIPT_MIN_ADDRESS 0x10000

/* Sets walk->state if one serves the whole process, and returns true. False: each thread has its own. */
SCRIPT_PART int script_find_shared_state(struct script_walk *walk);
/* Whether walk->state, which is any word from this thread's local storage, is the interpreter's state for it.
 * With walk->late_word it may come from past the end of a block, and so be another thread's. */
SCRIPT_PART int script_is_state(struct script_walk *walk);
/* Adds at most one frame. The cursor is zeroes at first. Returns true, or what script_stop() does. */
SCRIPT_PART int script_step(struct script_walk *walk);

/* 0 if it cannot be read. */
SCRIPT_PART __u64 script_word(struct script_walk *walk, __u64 address)
{
	return !walk || script_read(walk, &walk->word, sizeof(walk->word), address) ? 0 : walk->word;
}

/* A whole word could reach past the end of the memory. */
SCRIPT_PART __u32 script_half_word(struct script_walk *walk, __u64 address)
{
	return !walk || script_read(walk, &walk->word, sizeof(__u32), address) ? 0 : (__u32)walk->word;
}

/* Where the next item goes. Steps see to it that there is room. */
SCRIPT_INLINE void *script_next_item(struct script_walk *walk)
{
	__u8 *output = script_output(walk);
	__u64 at = walk->stack.item_bytes;
	SCRIPT_PIN(at);
	if (!output || at > SCRIPT_LAST_ITEM)
		return NULL;
	SCRIPT_PIN(at);
	return output + sizeof(struct script_stack) + at;
}

/* Returns where the item is. */
SCRIPT_INLINE int script_commit(struct script_walk *walk, __u32 size)
{
	__u16 at = walk->stack.item_bytes;
	walk->stack.item_bytes += (size + SCRIPT_ITEM_ALIGNMENT - 1) & -SCRIPT_ITEM_ALIGNMENT;
	return at;
}

SCRIPT_INLINE __u64 script_seen_slot(__u64 object)
{
	__u64 slot = object * SCRIPT_HASH_FACTOR >> (SCRIPT_WORD_BITS - SCRIPT_SEEN_BITS);
	SCRIPT_PIN(slot);
	return slot % SCRIPT_SEEN_OBJECTS;
}

/* The item that this record has for an object's text, or SCRIPT_NO_ITEM. */
SCRIPT_INLINE int script_seen_text(const struct script_walk *walk, __u64 object)
{
	__u64 slot = script_seen_slot(object);
	return (walk->seen_slots >> slot & 1) && walk->seen_objects[slot] == object ? walk->seen_items[slot]
										    : SCRIPT_NO_ITEM;
}

/* Copies the text of an object, and returns its item or SCRIPT_NO_ITEM. `size` may be SCRIPT_UNTIL_NUL. Of a long path
 * it keeps the end, and of any other text the start. */
SCRIPT_PART int script_add_text(struct script_walk *walk, __u64 object, __u64 text, __u64 size, int is_path)
{
	struct script_text_item *item = walk ? script_next_item(walk) : NULL;
	if (!item || !text)
		return SCRIPT_NO_ITEM;

	if (size == SCRIPT_UNTIL_NUL) {
		long length = script_read_string(walk, item + 1, SCRIPT_MAX_TEXT_BYTES, text);
		if (length <= 0)
			return SCRIPT_NO_ITEM;
		size = length - 1;
	} else {
		__u64 most = is_path && !walk->settings.wants_lines ? SCRIPT_SHORT_PATH_BYTES : SCRIPT_MAX_TEXT_BYTES;
		if (size > most) {
			text += is_path ? size - most : 0;
			size = most;
		}
		SCRIPT_PIN(size);
		if (size > SCRIPT_MAX_TEXT_BYTES || script_read(walk, item + 1, size, text))
			return SCRIPT_NO_ITEM;
	}

	__u64 slot = script_seen_slot(object);
	*item = (struct script_text_item){ SCRIPT_ITEM_TEXT, .size = size };
	walk->seen_slots |= 1ull << slot;
	walk->seen_objects[slot] = object;
	walk->seen_items[slot] = script_commit(walk, sizeof(*item) + size);
	return walk->seen_items[slot];
}

SCRIPT_INLINE void script_begin_frame(struct script_walk *walk, __u8 flags)
{
	walk->frame =
		(struct script_frame_item){ SCRIPT_ITEM_FRAME, flags, SCRIPT_NO_ITEM, SCRIPT_NO_ITEM, SCRIPT_NO_ITEM };
}

/* Adds walk->frame. See struct script_place_item; both are 0 if the place is not known. Returns true. */
SCRIPT_PART int script_add_frame(struct script_walk *walk, __u64 code, __u32 position)
{
	struct script_place_item *place = walk ? script_next_item(walk) : NULL;
	if (!place)
		return true;
	if (walk->settings.wants_lines && (code || position)) {
		*place = (struct script_place_item){ SCRIPT_ITEM_PLACE, .position = position, .code = code };
		script_commit(walk, sizeof(*place));
	}

	struct script_frame_item *frame = script_next_item(walk);
	if (frame) {
		*frame = walk->frame;
		script_commit(walk, sizeof(*frame));
	}
	return true;
}

SCRIPT_INLINE int script_stop(struct script_walk *walk, enum script_end end)
{
	walk->stack.end = end;
	return false;
}

/* Looks at one thread-local word. Where a library's variable lies depends on the C library, the processor and what else
 * is loaded. But it is near the thread pointer, and so is what pthread_setspecific() keeps. So the search goes outward
 * from there, on both sides in turn. Then it tries the blocks that were allocated for libraries loaded later. */
SCRIPT_PART int script_try_word(struct script_walk *walk)
{
	if (!walk)
		return false;

	__u64 distance = (walk->search_step + 1) / 2 * sizeof(__u64);
	__u64 address = walk->thread_pointer + (walk->search_step % 2 ? -distance : distance);
	walk->late_word = 0;
	if (walk->search_step >= SCRIPT_NEAR_WORDS) {
		__u64 step = walk->search_step - SCRIPT_NEAR_WORDS;
		__u64 vector = script_word(walk, walk->thread_pointer + SCRIPT_THREAD_VECTOR);
		__u64 block = script_word(walk, vector + step % SCRIPT_VECTOR_WORDS * sizeof(__u64));
		address = walk->late_word = block + step / SCRIPT_VECTOR_WORDS * sizeof(__u64);
	}
	/* A read that fails is slow. */
	walk->state = address >= SCRIPT_MIN_ADDRESS ? script_word(walk, address) : 0;
	if (walk->state >= SCRIPT_MIN_ADDRESS && walk->state % sizeof(__u64) == 0 && script_is_state(walk))
		return true;
	walk->state = 0;
	return false;
}

/* Loops are nested, so that the verifier follows few turns of each. These two return whether there is more to do. */
SCRIPT_PART int script_search_run(struct script_walk *walk)
{
	for (int step = 0; walk && step < SCRIPT_STEPS_PER_RUN; step++) {
		if (script_try_word(walk))
			return false;
		walk->search_step++;
	}
	return true;
}

SCRIPT_PART int script_frame_run(struct script_walk *walk)
{
	for (int step = 0; walk && step < SCRIPT_STEPS_PER_RUN; step++)
		if (walk->stack.item_bytes > SCRIPT_LAST_ITEM - SCRIPT_STEP_BYTES || !script_step(walk))
			return false;
	return true;
}

/* Leaves walk->search_step at the word that it found. */
SCRIPT_PART int script_search(struct script_walk *walk)
{
	if (!walk)
		return false;

	walk->search_step = 0;
	for (int run = 0; run < SCRIPT_MAX_SEARCH_STEPS / SCRIPT_STEPS_PER_RUN && script_search_run(walk);)
		run++;
	return walk->state != 0;
}

/* Given walk->state, writes the record and returns its size. */
SCRIPT_INLINE int script_write_record(struct script_walk *walk)
{
	walk->seen_slots = 0;
	walk->stack = (struct script_stack){ .end = SCRIPT_END_TOO_DEEP };
	__builtin_memset(walk->cursor, 0, sizeof(walk->cursor));
	for (int run = 0; run < SCRIPT_MAX_FRAME_STEPS / SCRIPT_STEPS_PER_RUN && script_frame_run(walk);)
		run++;

	struct script_stack *output = (struct script_stack *)script_output(walk);
	if (!output)
		return 0;
	*output = walk->stack;
	return sizeof(*output) + walk->stack.item_bytes;
}

/* The whole walk, with nothing remembered from the last. */
SCRIPT_INLINE size_t script_walk_afresh(struct script_walk *walk)
{
	return script_find_shared_state(walk) || script_search(walk) ? script_write_record(walk) : 0;
}
