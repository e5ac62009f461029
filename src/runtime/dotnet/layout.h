/* How CoreCLR files its code, in every release that is read. BPF and the daemon both follow it. */
#pragma once

#include <linux/types.h>

/* The map of ranges is a tree over these bits of an address. The lowest bit of a pointer marks what can be freed. */
#define DOTNET_MAP_TOP_BIT 57
#define DOTNET_MAP_LOW_BIT 17
#define DOTNET_MAP_LEVEL_BITS 8
#define DOTNET_POINTS_TO_COLLECTIBLE 1ULL
#define DOTNET_RANGE_IS_COLLECTIBLE 0x1
#define DOTNET_RANGE_IS_HEAP 0x2
#define DOTNET_RANGE_IS_STUBS 0x4

/* A heap's map has four bits for each 32 bytes: 0, or where a method starts in them. The first are a word's highest. */
#define DOTNET_BUCKET_BYTES 32
#define DOTNET_BUCKETS_PER_WORD 8
#define DOTNET_NIBBLE_BITS 4
#define DOTNET_NIBBLE_MASK 0xf
#define DOTNET_CODE_ALIGNMENT 4
#define DOTNET_FIRST_POINTER_NIBBLE 9
/* A block of stubs has a small number in place of a header. */
#define DOTNET_MAX_STUB_KIND 0xff

#define DOTNET_HEADER_METHOD 24
#define DOTNET_HEADER_FUNCTION_COUNT 32
#define DOTNET_HEADER_FUNCTIONS 36

#define DOTNET_METHOD_KIND_MASK 0x7
#define DOTNET_METHOD_IS_DYNAMIC 7

struct dotnet_fragment {
	__u64 next;
	__u64 start;
	__u64 end;
	__u64 range;
};

struct dotnet_range {
	__u64 start;
	__u64 end;
	__u32 flags;
	__u64 manager;
	__u64 module;
	__u64 heap;
};

struct dotnet_heap {
	__u64 others[4];
	__u64 base;
	__u64 starts;
};

/* A RUNTIME_FUNCTION: distances from the base of its heap or image. */
struct dotnet_function_entry {
	__u32 start;
	__u32 end;
	__u32 unwind;
};

/* The head of a MethodDesc. */
struct dotnet_method {
	__u16 row_low;
	__u8 words_into_chunk;
	__u8 others[3];
	__u16 flags;
};

/* Where a level of the tree has its pointer for the address. */
static inline __attribute__((always_inline)) __u64 dotnet_map_slot(__u64 level, __u64 address, int bit)
{
	return (level & ~DOTNET_POINTS_TO_COLLECTIBLE) + (__u8)(address >> bit) * sizeof(__u64);
}

/* The last start that a word of a heap's map gives, up to `offset`. Both are distances from the heap's base, which has
 * a header and so no start. 0 if there is none. */
static inline __attribute__((always_inline)) __u64 dotnet_start_in_word(__u32 word, __u64 index, __u64 offset,
									int has_start_pointers)
{
	__u64 nibble = word & DOTNET_NIBBLE_MASK, bucket = (index + 1) * DOTNET_BUCKETS_PER_WORD;

	if (has_start_pointers && nibble >= DOTNET_FIRST_POINTER_NIBBLE)
		return word - nibble + (nibble - DOTNET_FIRST_POINTER_NIBBLE) * DOTNET_CODE_ALIGNMENT;
	for (int i = 0; i < DOTNET_BUCKETS_PER_WORD; i++, word >>= DOTNET_NIBBLE_BITS) {
		nibble = word & DOTNET_NIBBLE_MASK;
		__u64 start = --bucket * DOTNET_BUCKET_BYTES + (nibble - 1) * DOTNET_CODE_ALIGNMENT;
		if (nibble && start <= offset)
			return start;
	}
	return 0;
}
