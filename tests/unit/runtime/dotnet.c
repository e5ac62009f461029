/* A model of CoreCLR's map of code, in this process, whose one heap is permanent by the time that it is read. */
#include <string.h>

#include "base/clock.h"
#include "runtime/dotnet/layout.h"
#include "runtime/dotnet/places.h"
#include "unit.h"

#define LEVELS ((DOTNET_MAP_TOP_BIT - DOTNET_MAP_LOW_BIT) / DOTNET_MAP_LEVEL_BITS)
#define CODE_BYTES 64
#define NAME_OFFSET 32
#define WORDS(bytes) ((bytes) / sizeof(uint64_t))

static struct {
	/* So that all of the code is in one granule of the map. */
	struct {
		uint64_t header[WORDS(DOTNET_BUCKET_BYTES)];
		uint8_t code[CODE_BYTES];
	} __attribute__((aligned(128))) heap_bytes;
	uint64_t table;
	uint64_t levels[LEVELS][1 << DOTNET_MAP_LEVEL_BITS];
	struct dotnet_fragment fragment;
	struct dotnet_range range;
	struct dotnet_heap heap;
	uint32_t starts;
	uint64_t header[WORDS(DOTNET_HEADER_FUNCTIONS + sizeof(struct dotnet_function_entry))];
	uint64_t method[WORDS(NAME_OFFSET) + 1];
} model;

static struct process process;
static struct runtimes_options options;
static struct dotnet_places places;
static struct runtime_instance instance;
static const struct mapping heap_mapping = { .path = "/memfd:doublemapper" };

static uint64_t address_of(const void *pointer)
{
	return (uintptr_t)pointer;
}

static void make_method(uint64_t base)
{
	struct dotnet_function_entry entry = { DOTNET_BUCKET_BYTES, DOTNET_BUCKET_BYTES + CODE_BYTES, 0 };

	model.heap = (struct dotnet_heap){ .base = base, .starts = address_of(&model.starts) };
	model.starts = 1 << (DOTNET_BUCKETS_PER_WORD - 2) * DOTNET_NIBBLE_BITS;
	model.heap_bytes.header[LENGTH(model.heap_bytes.header) - 1] = address_of(model.header);
	model.header[WORDS(DOTNET_HEADER_METHOD)] = address_of(model.method);
	model.header[WORDS(DOTNET_HEADER_FUNCTION_COUNT)] = 1;
	memcpy((char *)model.header + DOTNET_HEADER_FUNCTIONS, &entry, sizeof(entry));
	memcpy(model.method, &(struct dotnet_method){ .flags = DOTNET_METHOD_IS_DYNAMIC },
	       sizeof(struct dotnet_method));
	model.method[WORDS(NAME_OFFSET)] = address_of("Later");
}

static int set_up(UNUSED void **state)
{
	uint64_t base = address_of(&model.heap_bytes), end = base + sizeof(model.heap_bytes);

	model.table = address_of(model.levels);
	for (size_t i = 0; i < LEVELS; i++)
		model.levels[i][(uint8_t)(base >> (DOTNET_MAP_TOP_BIT - (i + 1) * DOTNET_MAP_LEVEL_BITS))] =
			i + 1 < LEVELS ? address_of(model.levels[i + 1]) : address_of(&model.fragment);
	model.fragment = (struct dotnet_fragment){ 0, base, end, address_of(&model.range) };
	model.range = (struct dotnet_range){ base, end, DOTNET_RANGE_IS_HEAP, .heap = address_of(&model.heap) };
	make_method(base);

	process = (struct process){ .pid = getpid(), .until_ns = FOREVER };
	places = (struct dotnet_places){ { { .dynamic_name = NAME_OFFSET }, address_of(&model.table) },
					 .ranges = TABLE_OF(uint64_t, uint64_t) };
	instance = (struct runtime_instance){ RUNTIME_DOTNET, &process, &options, .state = &places };
	return target_io_new(NULL, &options.io);
}

static int tear_down(UNUSED void **state)
{
	dotnet_places_forget(&places);
	target_io_free(options.io);
	return 0;
}

static const char *name_at(struct runtime_sample sample)
{
	struct dotnet_place place;

	sample.runtime = RUNTIME_DOTNET;
	return dotnet_places_find(&instance, &sample, address_of(model.heap_bytes.code + 1), &heap_mapping, &place)
		       ? "none"
		       : place.name;
}

static const char *name_with_head(uint64_t is_complete)
{
	return name_at((struct runtime_sample){ .record = &is_complete, .record_bytes = sizeof(is_complete) });
}

static const char *name_with_note(struct dotnet_note note)
{
	/* The name that is returned points into it. */
	static struct {
		uint64_t is_complete;
		struct dotnet_note note;
	} record = { .is_complete = true };

	record.note = note;
	return name_at((struct runtime_sample){ .record = &record, .record_bytes = sizeof(record) });
}

static void freed_code_is_not_named_after_what_took_its_place(UNUSED void **state)
{
	uint64_t code = address_of(model.heap_bytes.code);
	struct dotnet_function method = { code, code + CODE_BYTES, .kind = DOTNET_CODE_METHOD, .is_freeable = true };

	assert_string_equal(name_with_head(true), "Later");
	assert_string_equal(name_with_note((struct dotnet_note){ method, "Earlier" }), "Earlier");
	assert_string_equal(name_with_note((struct dotnet_note){ .function = method }), "");
	assert_string_equal(name_with_note((struct dotnet_note){ .function = { .start = code + 2, .end = code + 3 } }),
			    "none");
}

static void without_whole_notes_a_heap_must_be_older_than_the_sample(UNUSED void **state)
{
	uint64_t before_ns = clock_monotonic_ns() - 1;

	assert_string_equal(name_at((struct runtime_sample){ .first_ns = before_ns }), "none");
	assert_string_equal(name_with_head(false), "none");
	assert_string_equal(name_at((struct runtime_sample){ .first_ns = clock_monotonic_ns() }), "Later");
}

static void freeable_code_is_read_late_only_for_a_sleeper(UNUSED void **state)
{
	model.range.flags |= DOTNET_RANGE_IS_COLLECTIBLE;
	assert_string_equal(name_with_head(true), "none");
	assert_string_equal(name_at((struct runtime_sample){ .sleeper_tid = 1 }), "Later");

	model.method[WORDS(NAME_OFFSET)] = address_of("Last");
	assert_string_equal(name_at((struct runtime_sample){ .sleeper_tid = 1 }), "Last");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(freed_code_is_not_named_after_what_took_its_place, set_up, tear_down),
		cmocka_unit_test_setup_teardown(without_whole_notes_a_heap_must_be_older_than_the_sample, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(freeable_code_is_read_late_only_for_a_sleeper, set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
