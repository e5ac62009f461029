#include "runtime/dotnet/code.h"

#include "runtime/dotnet/layout.h"

#define WORD sizeof(uint64_t)
/* What one lookup may cost. */
#define MAX_FRAGMENTS 64
#define MAX_START_WORDS 16384
#define MAX_HANDLERS 256
#define MAX_PROBES 256

#define PRECOMPILED_COMPOSITE 40
#define PRECOMPILED_FUNCTIONS 80
#define PRECOMPILED_FUNCTION_COUNT 88
#define PRECOMPILED_COLD_COUNT 104
#define BUCKET_SLOTS 4
#define HASH_SEED_SHIFT 2
#define HASH_STEP_SHIFT 5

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

static bool find_range(struct target_reader *memory, uint64_t map, uint64_t address, struct dotnet_range *ret)
{
	struct dotnet_fragment fragment = { .next = map };

	for (int bit = DOTNET_MAP_TOP_BIT - DOTNET_MAP_LEVEL_BITS; fragment.next && bit >= DOTNET_MAP_LOW_BIT;
	     bit -= DOTNET_MAP_LEVEL_BITS)
		fragment.next = target_read_word(memory, dotnet_map_slot(fragment.next, address, bit));
	for (int i = 0; fragment.next && i < MAX_FRAGMENTS; i++) {
		if (!target_read(memory, fragment.next & ~DOTNET_POINTS_TO_COLLECTIBLE, &fragment, sizeof(fragment)))
			break;
		if (address >= fragment.start && address < fragment.end)
			return target_read(memory, fragment.range, ret, sizeof(*ret)) && address >= ret->start &&
			       address < ret->end;
	}
	return false;
}

/* 0 if no method starts at or before the address. */
static uint64_t find_start(struct target_reader *memory, const struct dotnet_version *version,
			   const struct dotnet_heap *heap, uint64_t address)
{
	uint64_t index = (address - heap->base) / DOTNET_BUCKET_BYTES / DOTNET_BUCKETS_PER_WORD;

	for (int count = 0; count < MAX_START_WORDS && index != UINT64_MAX; count++, index--) {
		uint32_t word = 0;
		if (!target_read(memory, heap->starts + index * sizeof(word), &word, sizeof(word)))
			break;
		uint64_t start = dotnet_start_in_word(word, index, address - heap->base, version->has_start_pointers);
		if (start)
			return heap->base + start;
	}
	return 0;
}

static struct dotnet_function_entry read_entry(struct target_reader *memory, const struct function_table *table,
					       uint32_t index)
{
	struct dotnet_function_entry entry;
	bool is_read = target_read(memory, table->entries + index * sizeof(entry), &entry, sizeof(entry));
	return is_read ? entry : (struct dotnet_function_entry){ 0 };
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

	struct dotnet_function_entry entry = read_entry(memory, table, low);
	struct dotnet_function function = { table->base + entry.start, table->base + entry.end,
					    .kind = DOTNET_CODE_METHOD };
	if (!table->count || address < function.start || address >= function.end ||
	    !target_read_some(memory, table->base + entry.unwind, function.unwind, sizeof(function.unwind)))
		return false;
	*ret_index = low;
	*ret = function;
	return true;
}

static void find_in_heap(struct target_reader *memory, const struct dotnet_version *version,
			 const struct dotnet_range *range, uint64_t address, struct dotnet_function *ret)
{
	struct dotnet_heap heap;
	uint64_t start =
		target_read(memory, range->heap, &heap, sizeof(heap)) ? find_start(memory, version, &heap, address) : 0;
	uint64_t header = start ? target_read_word(memory, start - WORD) : 0;
	if (header <= DOTNET_MAX_STUB_KIND) {
		ret->kind = header ? DOTNET_CODE_STUB : DOTNET_CODE_UNKNOWN;
		return;
	}

	struct function_table table = { .entries = header + DOTNET_HEADER_FUNCTIONS,
					.count = target_read_word(memory, header + DOTNET_HEADER_FUNCTION_COUNT) };
	uint32_t index;
	table.base = start - read_entry(memory, &table, 0).start;
	if (read_function(memory, &table, address, &index, ret))
		ret->method = target_read_word(memory, header + DOTNET_HEADER_METHOD);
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
static void find_in_image(struct target_reader *memory, const struct dotnet_version *version,
			  const struct dotnet_range *range, uint64_t address, struct dotnet_function *ret)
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
					    uint64_t address, uint64_t *ret_range)
{
	struct dotnet_function function = { .start = address, .end = address + 1 };
	struct dotnet_range range;

	*ret_range = 0;
	if (!find_range(memory, target_read_word(memory, runtime->table), address, &range))
		return function;
	if (range.flags & DOTNET_RANGE_IS_STUBS)
		function.kind = DOTNET_CODE_STUB;
	else if (range.flags & DOTNET_RANGE_IS_HEAP)
		find_in_heap(memory, &runtime->version, &range, address, &function);
	else
		find_in_image(memory, &runtime->version, &range, address, &function);

	*ret_range = range.start;
	function.is_freeable = range.flags & DOTNET_RANGE_IS_COLLECTIBLE;
	if (range.flags & DOTNET_RANGE_IS_STUBS) {
		function.start = range.start;
		function.end = range.end;
	}
	return function;
}
