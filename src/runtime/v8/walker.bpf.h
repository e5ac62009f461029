/* Appends notes about the JavaScript frames on the current thread's stack.
 *
 * Frame pointers alone would not find them all, since C libraries break the chain. So every word is looked at: one that
 * points up the stack, with two objects below it, may be a frame. The daemon unwinds the copy, and uses the notes of
 * the frames that it finds. Spare ones, left from earlier calls, do no harm. */
#pragma once

#include "core/runtimes.h"

#define V8_READ(walk, destination, size, address) bpf_probe_read_user(destination, size, (void *)(address))
#define V8_OUTPUT(walk) runtime_output((walk)->context)
#define V8_PART __noinline
#include "runtime/v8/walk.h"

#define V8_CHUNK_BYTES ((__u64)V8_CHUNK_WORDS * V8_WORD)
#define V8_WORDS_BELOW (V8_FUNCTION_BELOW / V8_WORD)

#ifdef __TARGET_ARCH_arm64
#define V8_FUNCTION_REGISTER REGISTER_ARGUMENT_2
#define V8_LINK_REGISTER 30
#else
#define V8_FUNCTION_REGISTER REGISTER_ARGUMENT_1
#endif

_Static_assert(V8_MAX_RECORD_BYTES <= RUNTIME_MAX_RECORD_BYTES, "the record must fit");

/* A frame's callee saved a pointer to it, next to the address that it will return to. */
__noinline int v8_note_returns(struct v8_walk *walk, __u64 frame)
{
	for (int i = 0; walk && i < V8_LINKS; i++)
		if (walk->links[i].target == (__u32)frame)
			v8_note_code(walk,
				     v8_field(walk, frame + V8_TAG - (__u32)(frame - walk->links[i].slot), V8_WORD));
	return 0;
}

/* For a word of the chunk that points up the stack. */
__noinline int v8_see_link(struct v8_walk *walk, __u64 index)
{
	if (!walk)
		return 0;

	const __u64 *words = walk->chunk + v8_index(index, V8_CHUNK_WORDS);
	__u64 address = walk->chunk_address + index * V8_WORD;
	if (v8_is_object(words[1]) && v8_note_frame(walk, address, words[0]))
		v8_note_returns(walk, address);

	walk->links[v8_index(walk->link_count++, V8_LINKS)] = (struct v8_link){ address, words[V8_WORDS_BELOW] };
	return 0;
}

/* Returns whether there is more to scan. */
__noinline int v8_scan_chunk(struct v8_walk *walk)
{
	if (!walk)
		return false;

	__u64 *words = walk->chunk + V8_WORDS_BELOW, start = walk->chunk_address, span = walk->stack_end - start;
	__builtin_memcpy(walk->chunk, walk->chunk + V8_CHUNK_WORDS, V8_FUNCTION_BELOW);
	/* A chunk lies within a page. One that was never touched reads as zeroes. */
	V8_READ(walk, words, V8_CHUNK_BYTES, start);
	for (__u64 i = 0; i < V8_CHUNK_WORDS; i++)
		if (words[i] - start <= span && words[i] - start > i * V8_WORD)
			v8_see_link(walk, i);

	walk->chunk_address += V8_CHUNK_BYTES;
	return walk->chunk_address < walk->stack_end && walk->record_bytes <= V8_LAST_ITEM;
}

/* The leaf may have made no frame yet, or may never make one. */
static __always_inline void v8_note_leaf(struct v8_walk *walk, const __u64 *registers)
{
	v8_note_code(walk, registers[REGISTER_IP]);
	v8_note_frame(walk, V8_IN_REGISTER, registers[V8_FUNCTION_REGISTER]);
#ifdef V8_LINK_REGISTER
	v8_note_code(walk, registers[V8_LINK_REGISTER]);
#else
	v8_note_code(walk, v8_field(walk, registers[REGISTER_SP] + V8_TAG, 0));
#endif
}

__noinline int v8_walk(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct v8_walk *walk = RUNTIME_WALK(scratch, struct v8_walk);
	walk->layout = *RUNTIME_DATA(scratch, struct v8_layout);
	walk->context = slot;
	walk->chunk_address = scratch->record.stack_address & -V8_CHUNK_BYTES;
	walk->stack_end = scratch->copy_end;
	__builtin_memset(walk->links, 0, sizeof(walk->links));
	v8_begin(walk, scratch->record.origin.tid);

	if ((__s32)scratch->record.registers[REGISTER_SYSCALL] < 0)
		v8_note_leaf(walk, scratch->record.registers);
	for (__u64 chunk = 0; chunk <= MAX_LIVE_STACK_BYTES / V8_CHUNK_BYTES && v8_scan_chunk(walk);)
		chunk++;

	/* Items are aligned to half a word, and a zero ends them. */
	__u32 *padding = v8_next_item(walk);
	if (padding)
		*padding = 0;
	return (walk->record_bytes + V8_WORD - 1) & -V8_WORD;
}
