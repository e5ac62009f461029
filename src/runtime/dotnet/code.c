#include "runtime/dotnet/code.h"

#define WORD sizeof(uint64_t)
/* What one lookup may cost. */
#define MAX_FRAGMENTS 64
#define MAX_START_WORDS 16384
#define MAX_HANDLERS 256
#define MAX_PROBES 256

/* The map of ranges is a tree over these bits of an address. The lowest bit of a pointer marks what can be freed. */
#define MAP_TOP_BIT 57
#define MAP_LOW_BIT 17
#define MAP_LEVEL_BITS 8
#define RANGE_IS_COLLECTIBLE 0x1
#define RANGE_IS_HEAP 0x2
#define RANGE_IS_STUBS 0x4

/* A heap's map has four bits for each 32 bytes: 0, or where a method starts in them. The first are a word's highest. */
#define BUCKET_BYTES 32
#define BUCKETS_PER_WORD 8
#define NIBBLE_BITS 4
#define NIBBLE_MASK 0xf
#define CODE_ALIGNMENT 4
#define FIRST_POINTER_NIBBLE 9
/* A block of stubs has a small number in place of a header. */
#define MAX_STUB_KIND 0xff

#define HEADER_METHOD 24
#define HEADER_FUNCTION_COUNT 32
#define HEADER_FUNCTIONS 36

#define PRECOMPILED_COMPOSITE 40
#define PRECOMPILED_FUNCTIONS 80
#define PRECOMPILED_FUNCTION_COUNT 88
#define PRECOMPILED_COLD_COUNT 104
#define BUCKET_SLOTS 4
#define HASH_SEED_SHIFT 2
#define HASH_STEP_SHIFT 5

struct fragment {
	uint64_t next;
	uint64_t start;
	uint64_t end;
	uint64_t range;
};

struct range {
	uint64_t start;
	uint64_t end;
	uint32_t flags;
	uint64_t manager;
	uint64_t module;
	uint64_t heap;
};

struct heap {
	uint64_t others[4];
	uint64_t base;
	uint64_t starts;
};

/* A RUNTIME_FUNCTION: distances from the base of its heap or image. */
struct function_entry {
	uint32_t start;
	uint32_t end;
	uint32_t unwind;
};

struct function_table {
	uint64_t base;
	uint64_t entries;
	uint32_t count;
};

/* Each value is a pointer shifted right by one. The first one's top bit says that a search goes on. */
struct bucket {
	uint64_t keys[BUCKET_SLOTS];
	int64_t values[BUCKET_SLOTS];
};

static bool find_range(struct target_reader *memory, uint64_t map, uint64_t address, struct range *ret)
{
	struct fragment fragment = { .next = map };

	for (int bit = MAP_TOP_BIT - MAP_LEVEL_BITS; fragment.next && bit >= MAP_LOW_BIT; bit -= MAP_LEVEL_BITS)
		fragment.next =
			target_read_word(memory, (fragment.next & ~UINT64_C(1)) + (uint8_t)(address >> bit) * WORD);
	for (int i = 0; fragment.next && i < MAX_FRAGMENTS; i++) {
		if (!target_read(memory, fragment.next & ~UINT64_C(1), &fragment, sizeof(fragment)))
			break;
		if (address >= fragment.start && address < fragment.end)
			return target_read(memory, fragment.range, ret, sizeof(*ret)) && address >= ret->start &&
			       address < ret->end;
	}
	return false;
}

/* 0 if no method starts at or before the address. */
static uint64_t find_start(struct target_reader *memory, const struct dotnet_version *version, const struct heap *heap,
			   uint64_t address)
{
	uint64_t index = (address - heap->base) / BUCKET_BYTES / BUCKETS_PER_WORD;

	for (int count = 0; count < MAX_START_WORDS && index != UINT64_MAX; count++, index--) {
		uint32_t word = 0;
		if (!target_read(memory, heap->starts + index * sizeof(word), &word, sizeof(word)))
			break;
		if (version->has_start_pointers && (word & NIBBLE_MASK) >= FIRST_POINTER_NIBBLE)
			return heap->base + (word & ~NIBBLE_MASK) +
			       (uint64_t)((word & NIBBLE_MASK) - FIRST_POINTER_NIBBLE) * CODE_ALIGNMENT;

		for (uint64_t bucket = (index + 1) * BUCKETS_PER_WORD - 1; word; bucket--, word >>= NIBBLE_BITS) {
			uint64_t nibble = word & NIBBLE_MASK;
			uint64_t start = heap->base + bucket * BUCKET_BYTES + (nibble - 1) * CODE_ALIGNMENT;
			if (nibble && start <= address)
				return start;
		}
	}
	return 0;
}

static struct function_entry read_entry(struct target_reader *memory, const struct function_table *table,
					uint32_t index)
{
	struct function_entry entry;
	bool is_read = target_read(memory, table->entries + index * sizeof(entry), &entry, sizeof(entry));
	return is_read ? entry : (struct function_entry){ 0 };
}

/* Fills in all but the method. False if no function has the address. */
static bool read_function(struct target_reader *memory, const struct function_table *table, uint64_t address,
			  uint32_t *ret_index, struct dotnet_function *ret)
{
	uint32_t low = 0, high = table->count;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;
		*(table->base + read_entry(memory, table, middle).start <= address ? &low : &high) = middle;
	}

	struct function_entry entry = read_entry(memory, table, low);
	struct dotnet_function function = { DOTNET_CODE_METHOD, table->base + entry.start,
					    .end = table->base + entry.end };
	if (!table->count || address < function.start || address >= function.end ||
	    !target_read_some(memory, table->base + entry.unwind, function.unwind, sizeof(function.unwind)))
		return false;
	*ret_index = low;
	*ret = function;
	return true;
}

static void find_in_heap(struct target_reader *memory, const struct dotnet_version *version, const struct range *range,
			 uint64_t address, struct dotnet_function *ret)
{
	struct heap heap;
	uint64_t start =
		target_read(memory, range->heap, &heap, sizeof(heap)) ? find_start(memory, version, &heap, address) : 0;
	uint64_t header = start ? target_read_word(memory, start - WORD) : 0;
	if (header <= MAX_STUB_KIND) {
		ret->kind = header ? DOTNET_CODE_STUB : DOTNET_CODE_UNKNOWN;
		return;
	}

	struct function_table table = { .entries = header + HEADER_FUNCTIONS,
					.count = target_read_word(memory, header + HEADER_FUNCTION_COUNT) };
	uint32_t index;
	table.base = start - read_entry(memory, &table, 0).start;
	if (read_function(memory, &table, address, &index, ret))
		ret->method = target_read_word(memory, header + HEADER_METHOD);
}

/* The first word of the table is its size. 0 if the code is no method's entry. */
static uint64_t find_entry(struct target_reader *memory, uint64_t buckets, uint64_t code)
{
	uint32_t size = target_read_word(memory, buckets);
	if (size < 2)
		return 0;

	uint32_t seed = code >> HASH_SEED_SHIFT, step = 1 + (uint32_t)((code >> HASH_STEP_SHIFT) + 1) % (size - 1);
	for (int probe = 0; probe < MAX_PROBES; probe++, seed += step) {
		struct bucket bucket;
		if (!target_read(memory, buckets + (1 + seed % size) * sizeof(bucket), &bucket, sizeof(bucket)))
			break;
		for (size_t slot = 0; slot < BUCKET_SLOTS; slot++)
			if (bucket.keys[slot] == code)
				return (uint64_t)bucket.values[slot] << 1;
		if (bucket.values[0] >= 0)
			break;
	}
	return 0;
}

/* The runtime files each method under its entry before it first runs. Its handlers follow it in the table. */
static void find_in_image(struct target_reader *memory, const struct dotnet_version *version, const struct range *range,
			  uint64_t address, struct dotnet_function *ret)
{
	uint64_t own = target_read_word(memory, range->module + version->module_precompiled);
	uint64_t info = target_read_word(memory, own + PRECOMPILED_COMPOSITE);
	struct function_table table = { range->start, target_read_word(memory, info + PRECOMPILED_FUNCTIONS),
					target_read_word(memory, info + PRECOMPILED_FUNCTION_COUNT) };
	uint32_t index;
	if (table.entries < range->start || table.entries >= range->end)
		return;

	ret->kind = DOTNET_CODE_STUB;
	/* Code that was split has its cold parts elsewhere. */
	if (!read_function(memory, &table, address, &index, ret) ||
	    (uint32_t)target_read_word(memory, info + PRECOMPILED_COLD_COUNT))
		return;

	uint64_t buckets = target_read_word(memory, info + version->entry_buckets);
	for (uint32_t back = 0; !ret->method && back <= MIN(index, MAX_HANDLERS); back++)
		ret->method = find_entry(memory, buckets, table.base + read_entry(memory, &table, index - back).start);
	/* A table that was growing may have hidden the right entry, and shown an earlier method's. */
	if (target_read_word(memory, info + version->entry_buckets) != buckets)
		*ret = (struct dotnet_function){ .start = address, .end = address + 1 };
}

struct dotnet_function dotnet_find_function(struct target_reader *memory, const struct dotnet_runtime *runtime,
					    uint64_t address)
{
	struct dotnet_function function = { .start = address, .end = address + 1 };
	struct range range;

	if (!find_range(memory, target_read_word(memory, runtime->table), address, &range))
		return function;
	if (range.flags & RANGE_IS_STUBS)
		function.kind = DOTNET_CODE_STUB;
	else if (range.flags & RANGE_IS_HEAP)
		find_in_heap(memory, &runtime->version, &range, address, &function);
	else
		find_in_image(memory, &runtime->version, &range, address, &function);

	if (range.flags & RANGE_IS_COLLECTIBLE && function.kind == DOTNET_CODE_METHOD) {
		function.kind = DOTNET_CODE_FREEABLE;
		function.method = 0;
	} else if (range.flags & RANGE_IS_STUBS && !(range.flags & RANGE_IS_COLLECTIBLE)) {
		function.start = range.start;
		function.end = range.end;
	}
	return function;
}
