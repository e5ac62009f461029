/* Copies what is known of the freeable code that the current thread's stack points to: see abi.h. It does not unwind.
 * It looks at every word, and a note that no frame needs does no harm. */
#pragma once

#include "core/runtimes.h"
#include "runtime/dotnet/abi.h"
#include "runtime/dotnet/layout.h"

/* Loops are nested, so that the verifier follows few turns of each. */
#define DOTNET_RUN 16
#define DOTNET_CHUNK_WORDS 64
#define DOTNET_CHUNK_BYTES (DOTNET_CHUNK_WORDS * sizeof(__u64))
#define DOTNET_MAX_FRAGMENTS 16
#define DOTNET_MAX_FUNCTIONS 32
/* Enough for a method of 128 KiB. */
#define DOTNET_MAX_START_RUNS 32
/* The last level of the map covers an area, and each of its pointers a granule. */
#define DOTNET_AREA_BIT (DOTNET_MAP_LOW_BIT + DOTNET_MAP_LEVEL_BITS)
#define DOTNET_RECENT_AREAS 16
#define DOTNET_RECENT_GRANULES 32
#define DOTNET_RECENT_NOTES 16

#define DOTNET_READ(to, address) (!bpf_probe_read_user(&(to), sizeof(to), (void *)(address)))

/* Most words point to a few places, so what was learnt of each is kept for the rest of the stack. */
struct dotnet_scan {
	__u64 map;
	__u64 chunk;
	__u64 note_count;
	__u64 has_failed;
	struct {
		__u64 number;
		__u64 level;
	} areas[DOTNET_RECENT_AREAS];
	__u64 plain_granules[DOTNET_RECENT_GRANULES];
	__u64 noted[DOTNET_RECENT_NOTES];
	struct dotnet_heap heap;
	__u64 words[DOTNET_CHUNK_WORDS];
};

_Static_assert(sizeof(struct dotnet_record) + DOTNET_MAX_NOTES * sizeof(struct dotnet_note) <= RUNTIME_MAX_RECORD_BYTES,
	       "the notes must fit in a record");

static __always_inline struct dotnet_scan *dotnet_scan_at(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	return scratch ? RUNTIME_WALK(scratch, struct dotnet_scan) : NULL;
}

static __always_inline struct dotnet_note *dotnet_note_at(__u32 slot, __u64 index)
{
	struct dotnet_record *record = (struct dotnet_record *)runtime_output(slot);
	return record ? &record->notes[index % DOTNET_MAX_NOTES] : NULL;
}

static __always_inline __u64 dotnet_follow(struct dotnet_scan *scan, __u64 level, __u64 address, int bit)
{
	__u64 next = 0;

	if (level && !DOTNET_READ(next, dotnet_map_slot(level, address, bit)))
		scan->has_failed = true;
	return next;
}

/* Until the scan is over, a note's `method` is its range. */
__noinline int dotnet_add_note(__u32 slot, __u64 address, __u64 range)
{
	struct dotnet_scan *scan = dotnet_scan_at(slot);
	struct dotnet_note *note = scan ? dotnet_note_at(slot, scan->note_count) : NULL;
	if (!scan || !note)
		return 0;

	/* Or a recursion would fill the record with the same few notes. */
	__u64 *noted = &scan->noted[mix(0, address) % DOTNET_RECENT_NOTES];
	if (*noted == address)
		return 0;
	if (scan->note_count >= DOTNET_MAX_NOTES) {
		scan->has_failed = true;
		return 0;
	}

	*noted = address;
	scan->note_count++;
	*note = (struct dotnet_note){ .function = { address, address + 1, range, .is_freeable = true } };
	return 0;
}

__noinline int dotnet_see_word(__u32 slot, __u64 word)
{
	struct dotnet_scan *scan = dotnet_scan_at(slot);
	__u64 area = word >> DOTNET_AREA_BIT, granule = word >> DOTNET_MAP_LOW_BIT;
	if (!scan)
		return 0;

	typeof(*scan->areas) *recent = &scan->areas[mix(0, area) % DOTNET_RECENT_AREAS];
	if (recent->number != area + 1) {
		recent->number = area + 1;
		recent->level = scan->map;
		for (int bit = DOTNET_MAP_TOP_BIT - DOTNET_MAP_LEVEL_BITS; bit >= DOTNET_AREA_BIT;
		     bit -= DOTNET_MAP_LEVEL_BITS)
			recent->level = dotnet_follow(scan, recent->level, word, bit);
	}

	__u64 *plain = &scan->plain_granules[granule % DOTNET_RECENT_GRANULES], marks = 0;
	if (!recent->level || *plain == granule)
		return 0;

	struct dotnet_fragment fragment = { .next = dotnet_follow(scan, recent->level, word, DOTNET_MAP_LOW_BIT) };
	for (int i = 0; fragment.next; i++) {
		__u64 mark = fragment.next & DOTNET_POINTS_TO_COLLECTIBLE;
		if (i == DOTNET_MAX_FRAGMENTS || !DOTNET_READ(fragment, fragment.next - mark)) {
			scan->has_failed = true;
			return 0;
		}
		if (mark && word - fragment.start < fragment.end - fragment.start)
			return dotnet_add_note(slot, word, fragment.range);
		marks |= mark;
	}
	*plain = marks ? 0 : granule;
	return 0;
}

__noinline int dotnet_scan_run(__u32 slot, __u32 run)
{
	struct dotnet_scan *scan = dotnet_scan_at(slot);
	if (!scan)
		return 0;

	const __u64 *words = &scan->words[run % (DOTNET_CHUNK_WORDS / DOTNET_RUN) * DOTNET_RUN];
	for (__u32 i = 0; i < DOTNET_RUN; i++)
		if (words[i] - (1ULL << DOTNET_MAP_LOW_BIT) < 1ULL << DOTNET_MAP_TOP_BIT)
			dotnet_see_word(slot, words[i]);
	return 0;
}

/* Returns whether there is more to do. */
__noinline int dotnet_scan_part(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return false;

	struct dotnet_scan *scan = RUNTIME_WALK(scratch, struct dotnet_scan);
	for (__u32 chunk = 0; chunk < STACK_PART_BYTES / DOTNET_CHUNK_BYTES; chunk++) {
		if (scan->chunk >= scratch->copy_end)
			return false;
		if (DOTNET_READ(scan->words, scan->chunk))
			for (__u32 run = 0; run < DOTNET_CHUNK_WORDS / DOTNET_RUN; run++)
				dotnet_scan_run(slot, run);
		scan->chunk += DOTNET_CHUNK_BYTES;
	}
	return true;
}

/* These two return a distance from the heap's base; 0 to look further back; or 1, which is no start, to give up. */
__noinline __u64 dotnet_search_word(__u32 slot, __u64 offset, __u64 back)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 index = offset / DOTNET_BUCKET_BYTES / DOTNET_BUCKETS_PER_WORD;
	__u32 word;

	if (!scratch || back > index ||
	    !DOTNET_READ(word, RUNTIME_WALK(scratch, struct dotnet_scan)->heap.starts + (index - back) * sizeof(word)))
		return 1;
	return dotnet_start_in_word(word, index - back, offset,
				    RUNTIME_DATA(scratch, struct dotnet_settings)->has_start_pointers);
}

__noinline __u64 dotnet_search_run(__u32 slot, __u64 offset, __u64 run)
{
	__u64 start = 0;

	for (__u32 i = 0; !start && i < DOTNET_RUN; i++)
		start = dotnet_search_word(slot, offset, run * DOTNET_RUN + i);
	return start;
}

__noinline int dotnet_copy_method(__u32 slot, __u64 index, __u64 start, __u64 header)
{
	struct scratch *scratch = scratch_at(slot);
	struct dotnet_note *note = dotnet_note_at(slot, index);
	struct dotnet_function_entry entry;
	struct dotnet_method method;
	__u64 base = 0, name;
	__u32 count;
	if (!scratch || !note || !DOTNET_READ(count, header + DOTNET_HEADER_FUNCTION_COUNT))
		return 0;

	struct dotnet_function *function = &note->function;
	for (__u32 i = 0;; i++) {
		if (i == DOTNET_MAX_FUNCTIONS || i >= count ||
		    !DOTNET_READ(entry, header + DOTNET_HEADER_FUNCTIONS + i * sizeof(entry)))
			return 0;
		base = i ? base : start - entry.start;
		if (function->start - base - entry.start < entry.end - entry.start)
			break;
	}

	/* What follows the steps may be on a page that is not there. */
	__u8 *steps = function->unwind;
	if (bpf_probe_read_user(steps, sizeof(__u32), (void *)(base + entry.unwind)))
		return 0;
	__u64 size = sizeof(__u32) + steps[2] * sizeof(__u16);
	barrier_var(size);
	if (size > sizeof(function->unwind) || bpf_probe_read_user(steps, size, (void *)(base + entry.unwind)))
		return 0;

	function->start = base + entry.start;
	function->end = base + entry.end;
	function->kind = DOTNET_CODE_METHOD;
	if (DOTNET_READ(function->method, header + DOTNET_HEADER_METHOD) && DOTNET_READ(method, function->method) &&
	    (method.flags & DOTNET_METHOD_KIND_MASK) == DOTNET_METHOD_IS_DYNAMIC &&
	    DOTNET_READ(name, function->method + RUNTIME_DATA(scratch, struct dotnet_settings)->dynamic_name))
		bpf_probe_read_user_str(note->name, sizeof(note->name), (void *)name);
	return 0;
}

__noinline int dotnet_fill_note(__u32 slot, __u64 index)
{
	struct dotnet_scan *scan = dotnet_scan_at(slot);
	struct dotnet_note *note = dotnet_note_at(slot, index);
	struct dotnet_range range;
	__u64 start = 0, header;
	if (!scan || !note || !DOTNET_READ(range, note->function.method))
		return 0;

	if (range.flags & DOTNET_RANGE_IS_STUBS)
		note->function.kind = DOTNET_CODE_STUB;
	if (!(range.flags & DOTNET_RANGE_IS_HEAP) || !DOTNET_READ(scan->heap, range.heap))
		return 0;

	for (__u32 run = 0; !start && run < DOTNET_MAX_START_RUNS; run++)
		start = dotnet_search_run(slot, note->function.start - scan->heap.base, run);
	if (start <= 1 || !DOTNET_READ(header, scan->heap.base + start - sizeof(header)))
		return 0;

	if (header > DOTNET_MAX_STUB_KIND)
		dotnet_copy_method(slot, index, scan->heap.base + start, header);
	else if (header)
		note->function.kind = DOTNET_CODE_STUB;
	return 0;
}

__noinline int dotnet_walk(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct dotnet_record *record = (struct dotnet_record *)runtime_output(slot);
	if (!scratch || !record)
		return 0;

	struct dotnet_scan *scan = RUNTIME_WALK(scratch, struct dotnet_scan);
	__builtin_memset(scan, 0, __builtin_offsetof(struct dotnet_scan, words));
	if (!DOTNET_READ(scan->map, scratch->config.base))
		return 0;

	dotnet_see_word(slot, scratch->record.registers[REGISTER_IP]);
	scan->chunk = scratch->record.stack_address - scratch->record.stack_address % DOTNET_CHUNK_BYTES;
	for (__u32 part = 0; part <= MAX_STACK_PARTS && dotnet_scan_part(slot);)
		part++;
	for (__u32 index = 0; index < DOTNET_MAX_NOTES && index < scan->note_count; index++)
		dotnet_fill_note(slot, index);

	record->is_complete = !scan->has_failed;
	return sizeof(*record) + scan->note_count * sizeof(struct dotnet_note);
}
