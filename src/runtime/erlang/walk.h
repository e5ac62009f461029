/* The walk over the stack of the Erlang process that a scheduler runs; see runtime/script/walk.h. That stack has no
 * links between its frames. As the runtime does for a backtrace, the walk looks at every word for return addresses. */
#pragma once

#include "runtime/erlang/functions.h"
#include "runtime/erlang/registers.h"

/* A C library's handle of a thread is this near to the thread pointer. */
#define ERLANG_THREAD_BYTES 4096
/* A stub that compiled code calls may have pushed a return address that is not aligned, and a few words more. */
#define ERLANG_STUB_SLOTS 3
/* Past either of these, the walk skips to the outermost words. */
#define ERLANG_INNER_CHUNKS 1024
#define ERLANG_INNER_ITEM_BYTES 13000
#define ERLANG_OUTER_BYTES (128 * ERLANG_WORD)

SCRIPT_PART int script_find_shared_state(__attribute__((unused)) struct script_walk *walk)
{
	return false;
}

SCRIPT_PART int script_is_state(struct script_walk *walk)
{
	if (!walk)
		return false;

	/* A scheduler knows its thread, and what it sleeps on points back to it. */
	return walk->thread_pointer - script_word(walk, walk->state + ERLANG_SCHEDULER_THREAD) <= ERLANG_THREAD_BYTES &&
	       script_word(walk, script_word(walk, walk->state + ERLANG_SCHEDULER_SLEEP)) == walk->state &&
	       script_half_word(walk, walk->state + ERLANG_SCHEDULER_TYPE) <= ERLANG_LAST_SCHEDULER_TYPE;
}

SCRIPT_INLINE struct erlang_frame_item *erlang_frame_at(__u8 *output, __u64 at)
{
	SCRIPT_PIN(at);
	if (!at || at > ERLANG_SCAN_START)
		return NULL;
	SCRIPT_PIN(at);
	return (void *)(output + sizeof(struct script_stack) + at);
}

/* Adds walk->frame. */
SCRIPT_PART int erlang_commit_frame(struct script_walk *walk, __u64 address, __u32 arity, __u32 line)
{
	ERLANG_STATE(walk, false);
	struct erlang_frame_item *item = script_next_item(walk);
	if (!item)
		return false;

	*item = (struct erlang_frame_item){ walk->frame, address, line, ERLANG_NO_SLOT, arity };
	scan->last_address = address;
	scan->last_item = script_commit(walk, sizeof(*item));
	scan->last_slot = ERLANG_NO_SLOT;
	return true;
}

/* Returns whether the address is a function's, and so has added a frame. */
SCRIPT_PART int erlang_add_frame(struct script_walk *walk, __u64 address)
{
	ERLANG_STATE(walk, false);
	__u64 hash = script_seen_slot(address) % ERLANG_RECENT_FRAMES;
	const struct erlang_frame_item *same = erlang_frame_at(output, scan->recent[hash]);
	if (same && same->address == address) {
		walk->frame = same->names;
		walk->frame.flags &= ~ERLANG_FRAME_LINKED;
		return erlang_commit_frame(walk, address, same->arity, same->line);
	}

	int place = erlang_find_function(walk, address);
	if (place == ERLANG_IN_NO_FUNCTION)
		return false;
	bool is_named =
		erlang_name_frame(walk, place == ERLANG_IN_FUNCTION ? scan->function.start + ERLANG_FUNCTION_NAME : 0);
	__u32 line = is_named && walk->settings.wants_lines ? erlang_find_line(walk, address) : 0;
	erlang_commit_frame(walk, address, scan->name.arity, line);
	scan->recent[hash] = scan->last_item;
	return true;
}

/* The frame that was just added is the leaf. `next` is the instruction that it runs next. */
SCRIPT_PART int erlang_note_leaf(struct script_walk *walk, __u64 next, __u32 slot)
{
	ERLANG_STATE(walk, false);
	__u64 entry = scan->function.start + ERLANG_FUNCTION_ENTRY;

	head->flags |= ERLANG_HAS_LEAF;
	head->leaf_slot = slot;
	if (next > entry && !(walk->frame.flags & ERLANG_FRAME_MISSING) &&
	    ERLANG_READ(walk, head->code, next - sizeof(head->code)))
		head->code_bytes = next - entry < sizeof(head->code) ? next - entry : sizeof(head->code);
	return true;
}

/* A function on arm64 has its caller in the link register alone, at its start and at its end. */
SCRIPT_INLINE int erlang_add_link(struct script_walk *walk)
{
	ERLANG_STATE(walk, false);
	if (!erlang_add_frame(walk, (process->thread.link & ERLANG_ARM_ADDRESS_MASK) - 1))
		return false;

	struct erlang_frame_item *item = erlang_frame_at(output, scan->last_item);
	if (item)
		item->names.flags |= ERLANG_FRAME_LINKED;
	scan->last_address = 0;
	return true;
}

/* The frames that are not on the stack. */
SCRIPT_PART int erlang_add_leaf(struct script_walk *walk, __u64 running)
{
	ERLANG_STATE(walk, false);

	/* A NIF is jumped to, so nothing returns to its function. */
	if (script_word(walk, walk->state + ERLANG_SCHEDULER_NIF)) {
		erlang_name_frame(walk, script_word(walk, running + process->layout.process_function));
		head->flags |= ERLANG_HAS_LEAF;
		return erlang_commit_frame(walk, 0, scan->name.arity, 0);
	}

	for (__u64 i = 0; i < sizeof(scan->leaves) / ERLANG_WORD; i++) {
		__u64 address = scan->leaves[i];
		if (!address || !erlang_add_frame(walk, address))
			continue;
		bool is_running = address == process->thread.pc;
		erlang_note_leaf(walk, address + !is_running, 0);
		return is_running && process->layout.is_arm64 && erlang_add_link(walk);
	}
	return false;
}

SCRIPT_INLINE int erlang_begin(struct script_walk *walk)
{
	ERLANG_STATE(walk, false);
	__builtin_memset(head, 0, __builtin_offsetof(struct erlang_head, code));
	__builtin_memset(scan, 0, __builtin_offsetof(struct erlang_scan, words));
	script_commit(walk, sizeof(*head));
	head->type = ERLANG_ITEM_HEAD;
	head->flags = script_half_word(walk, walk->state + ERLANG_SCHEDULER_TYPE) ? ERLANG_IS_DIRTY : 0;
	head->registers = script_word(walk, walk->state + ERLANG_SCHEDULER_REGISTERS);

	__u64 running = script_word(walk, walk->state + ERLANG_SCHEDULER_PROCESS);
	if (running) {
		head->heap_top = script_word(walk, running + ERLANG_PROCESS_HEAP_TOP);
		head->heap_end = script_word(walk, running + process->layout.process_heap_end);
		if (!erlang_find_stack(walk, script_word(walk, running + ERLANG_PROCESS_STACK)))
			return script_stop(walk, SCRIPT_END_UNREADABLE);
	}
	if (!running || head->flags & ERLANG_IS_SCHEDULING) {
		head->flags |= ERLANG_IS_SCHEDULING;
		return script_stop(walk, SCRIPT_END_ROOT);
	}

	struct erlang_module_table *modules = &scan->modules;
	__u64 active = script_half_word(walk, walk->base + process->active_table);
	if (active >= ERLANG_MODULE_TABLES ||
	    !ERLANG_READ(walk, *modules, walk->base + process->module_tables + active * sizeof(*modules)) ||
	    (modules->last_found - modules->ranges) / sizeof(struct erlang_range) >= modules->count)
		return script_stop(walk, SCRIPT_END_UNREADABLE);

	scan->next = scan->chunk_start = scan->chunk_end = head->stack;
	erlang_add_leaf(walk, running);
	return true;
}

/* Moves on to the next word of the chunk that may be a new return address, and returns it; or 0. */
SCRIPT_PART __u64 erlang_next_return(struct script_walk *walk)
{
	ERLANG_STATE(walk, 0);

	for (int i = 0; i < ERLANG_CHUNK_WORDS && scan->next < scan->chunk_end; i++) {
		__u64 index = (scan->next - scan->chunk_start) / ERLANG_WORD;
		SCRIPT_PIN(index);
		__u64 word = scan->words[index % ERLANG_CHUNK_WORDS], slot = (scan->next - head->stack) / ERLANG_WORD;
		scan->next += ERLANG_WORD;
		if (word & ERLANG_TAG_MASK && (head->flags & ERLANG_HAS_LEAF || slot >= ERLANG_STUB_SLOTS))
			continue;
		if (word - 1 == scan->last_address)
			scan->last_slot = slot;
		else if (word && (scan->seeks_end || !erlang_is_on_stack(head, word)))
			return word;
	}
	return 0;
}

/* For an address in no module. A process's first function returns to the start of one of the runtime's own. */
SCRIPT_PART int erlang_is_exit(struct script_walk *walk, __u64 address)
{
	ERLANG_STATE(walk, false);
	return ERLANG_READ(walk, scan->name, address - sizeof(scan->name)) && erlang_is_atom(scan->name.module) &&
	       erlang_is_atom(scan->name.function) && !scan->name.arity;
}

SCRIPT_INLINE void erlang_note_slot(__u8 *output, const struct erlang_scan *scan)
{
	struct erlang_frame_item *item = erlang_frame_at(output, scan->last_item);
	if (item)
		item->slot = scan->last_slot < ERLANG_NO_SLOT ? scan->last_slot : ERLANG_NO_SLOT;
}

SCRIPT_PART int script_step(struct script_walk *walk)
{
	ERLANG_STATE(walk, false);
	if (!walk->stack.item_bytes)
		return erlang_begin(walk);
	if (scan->next >= head->heap_end)
		return script_stop(walk, scan->seeks_end ? SCRIPT_END_TOO_DEEP : SCRIPT_END_ROOT);
	if (walk->stack.item_bytes > ERLANG_LAST_ITEM)
		return script_stop(walk, SCRIPT_END_TOO_DEEP);

	if (!scan->seeks_end && head->heap_end - scan->next > ERLANG_OUTER_BYTES &&
	    (scan->chunks > ERLANG_INNER_CHUNKS || walk->stack.item_bytes > ERLANG_INNER_ITEM_BYTES)) {
		scan->next = scan->chunk_end = head->heap_end - ERLANG_OUTER_BYTES;
		script_begin_frame(walk, ERLANG_FRAME_MISSING);
		return erlang_commit_frame(walk, 0, 0, 0);
	}

	if (scan->next >= scan->chunk_end) {
		/* Aligned chunks do not reach into a page that may not be there. */
		__u64 size = ERLANG_CHUNK_BYTES - scan->next % ERLANG_CHUNK_BYTES;
		size = head->heap_end - scan->next < size ? head->heap_end - scan->next : size;
		SCRIPT_PIN(size);
		if (size > ERLANG_CHUNK_BYTES)
			size = ERLANG_CHUNK_BYTES;
		if (script_read(walk, scan->words, size, scan->next))
			return script_stop(walk, SCRIPT_END_UNREADABLE);
		scan->chunk_start = scan->next;
		scan->chunk_end = scan->next + size;
		scan->chunks++;
	}

	__u64 word = erlang_next_return(walk), slot = (scan->next - head->stack) / ERLANG_WORD - 1;
	erlang_note_slot(output, scan);
	if (!word)
		return true;
	if (!erlang_add_frame(walk, word - 1))
		return scan->seeks_end && erlang_is_exit(walk, word) ? script_stop(walk, SCRIPT_END_ROOT) : true;
	if (!(head->flags & ERLANG_HAS_LEAF))
		erlang_note_leaf(walk, word, slot + 1);
	scan->last_slot = slot;
	erlang_note_slot(output, scan);
	return true;
}
