/* Sends a record's details: at the end of the record, or for a count in a map where the daemon finds them by hash. */
#pragma once

#include "core/scratch.h"

/* The low bit of a key is the window's slot. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 512);
	__type(key, __u64);
	__type(value, struct details);
} counted_details SEC(".maps");

#define DETAILS_WORDS (sizeof(struct details) / sizeof(__u64))
#define WORDS_PER_HASH_STEP 8

/* The command line is read at each stack, since a process may change it at any time and may soon be gone. */
__noinline int details_add_cmdline(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct details_head *head = &scratch->details.head;
	struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	if (!memory)
		return 0;

	__u64 start = memory->arg_start, whole = memory->arg_end - start, at = head->object_bytes;
	__u64 size = whole < MAX_CMDLINE_BYTES ? whole : MAX_CMDLINE_BYTES;
	char last = 0;

	barrier_var(size);
	if (!start || size > MAX_CMDLINE_BYTES || at > MAX_OBJECT_BYTES)
		return 0;

	/* A title that is longer than the arguments were runs on over their end, and is one string. */
	char *text = scratch->details.text + at;
	bpf_probe_read_user(&last, sizeof(last), (void *)(start + whole - 1));
	long got = last ? bpf_probe_read_user_str(text, MAX_CMDLINE_BYTES, (void *)start)
			: bpf_probe_read_user(text, size, (void *)start) ?: (long)size;
	if (got <= 0)
		return 0;
	head->cmdline_bytes = got;
	if (last ? got == MAX_CMDLINE_BYTES : whole > MAX_CMDLINE_BYTES)
		head->flags |= DETAIL_CMDLINE_CUT;
	scratch->has_details = true;
	return 0;
}

/* Clears the padding, and returns how many bytes the details take with it. */
static __always_inline __u64 details_finish(struct scratch *scratch)
{
	__u64 text_bytes = scratch->details.head.object_bytes + scratch->details.head.cmdline_bytes;

	barrier_var(text_bytes);
	if (!scratch->has_details || text_bytes > MAX_OBJECT_BYTES + MAX_CMDLINE_BYTES)
		return 0;
	__builtin_memset(scratch->details.text + text_bytes, 0, sizeof(__u64));
	return (sizeof(struct details_head) + text_bytes + sizeof(__u64) - 1) & ~(sizeof(__u64) - 1);
}

/* In steps, because the verifier follows every turn of a loop but checks a global function only once. */
__noinline __u64 details_hash_step(__u32 slot, __u64 first, __u64 end, __u64 hash)
{
	struct scratch *scratch = scratch_at(slot);

	for (__u64 i = 0; scratch && i < WORDS_PER_HASH_STEP; i++) {
		__u64 word = first + i;
		barrier_var(word);
		if (word >= end || word >= DETAILS_WORDS)
			break;
		hash = mix(hash, ((const __u64 *)&scratch->details)[word]);
	}
	return hash;
}

/* Puts the details' hash in the key of the count. If the map is full it returns false, and the key has none. */
__noinline int details_keep_for_count(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return false;

	__u64 words = details_finish(scratch) / sizeof(__u64), hash = 0;
	scratch->key.details_hash = 0;
	if (!words)
		return true;

	barrier_var(words);
	for (__u64 first = 0; first < DETAILS_WORDS && first < words; first += WORDS_PER_HASH_STEP)
		hash = details_hash_step(slot, first, words, hash);
	hash = hash << 2 | 2 | (scratch->record.window_slot & 1);
	if (!bpf_map_lookup_elem(&counted_details, &hash)) {
		bpf_map_update_elem(&counted_details, &hash, &scratch->details, BPF_NOEXIST);
		if (!bpf_map_lookup_elem(&counted_details, &hash))
			return false;
	}
	scratch->key.details_hash = hash;
	return true;
}

/* They come last in a record, at a multiple of eight bytes. */
__noinline int details_append(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	__u64 bytes = details_finish(scratch), at = (scratch->used + sizeof(__u64) - 1) & ~(sizeof(__u64) - 1);
	barrier_var(bytes);
	barrier_var(at);
	if (!bytes || bytes > sizeof(struct details) || at > SCRATCH_DATA_BYTES)
		return 0;
	bpf_probe_read_kernel(scratch->data + at, bytes, &scratch->details);
	scratch->record.details_bytes = bytes;
	scratch->used = at + bytes;
	return 0;
}
