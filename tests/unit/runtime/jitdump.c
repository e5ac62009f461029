/* The dumps are written here from the format's description. The end-to-end tests read one of Node's. */
#include <string.h>

#include "base/units.h"
#include "runtime/jitdump/records.h"
#include "unit.h"

#define NOW_NS 1000000

struct dump {
	uint8_t bytes[16 * KIB];
	size_t size;
};

static void put(struct dump *dump, uint64_t value, size_t size)
{
	memcpy(dump->bytes + dump->size, &value, size);
	dump->size += size;
}

static void put_header(struct dump *dump, uint64_t flags)
{
	static const uint32_t words[] = { 0x4a695444, 1, 40, 62, 0, 1, 0, 0 };

	for (size_t i = 0; i < LENGTH(words); i++)
		put(dump, words[i], 4);
	put(dump, flags, 8);
}

static void put_record(struct dump *dump, uint32_t id, uint64_t time_ns, const uint64_t *words, size_t count,
		       size_t more)
{
	put(dump, id, 4);
	put(dump, 16 + 8 * count + more, 4);
	put(dump, time_ns, 8);
	for (size_t i = 0; i < count; i++)
		put(dump, words[i], 8);
	dump->size += more;
}

static void put_load(struct dump *dump, uint64_t time_ns, uint64_t address, size_t size, const char *name)
{
	size_t more = strlen(name) + 1 + size;

	put_record(dump, 0, time_ns, (uint64_t[]){ 0, address, address, size, 0 }, 5, more);
	memcpy(dump->bytes + dump->size - more, name, strlen(name));
}

static struct perf_map *parse(const struct dump *dump, size_t size, struct jitdump_parser *parser)
{
	struct perf_map *map = NULL;

	assert_int_equal(perf_map_new(MIB, &map), 0);
	jitdump_parse(parser, reader_of(dump->bytes, size), NOW_NS, map);
	return map;
}

TEST(code_is_named_where_it_was_loaded_or_moved_to)
{
	struct dump dump = { 0 };
	struct jitdump_parser parser = { 0 };

	put_header(&dump, 0);
	put_load(&dump, 10, 0x1000, 5000, "long one");
	put_record(&dump, 2, 20, NULL, 0, 77);
	put_load(&dump, 30, 0x9000, 16, "freed");
	put_record(&dump, 1, 40, (uint64_t[]){ 0, 0x9000, 0x1000, 0x9000, 5000, 0 }, 6, 0);

	CLEANUP(perf_map_free) struct perf_map *map = parse(&dump, dump.size, &parser);
	assert_string_equal(perf_map_find(map, 0x1000 + 4999, 10), "long one");
	assert_null(perf_map_find(map, 0x1000 + 5000, 10));
	assert_string_equal(perf_map_find(map, 0x9000, 40), "long one");
	assert_null(perf_map_find(map, 0x9000, 39));
	assert_int_equal(parser.offset, dump.size);
	assert_int_equal(parser.known_until_ns, 40);
}

TEST(a_half_written_record_waits_for_the_rest)
{
	struct dump dump = { 0 };

	put_header(&dump, 0);
	put_load(&dump, 10, 0x1000, 16, "whole");
	for (size_t size = 0; size < dump.size; size++) {
		struct jitdump_parser parser = { 0 };
		CLEANUP(perf_map_free) struct perf_map *map = parse(&dump, size, &parser);
		assert_null(perf_map_find(map, 0x1000, NOW_NS));

		jitdump_parse(&parser, reader_of(dump.bytes + parser.offset, dump.size - parser.offset), NOW_NS, map);
		assert_string_equal(perf_map_find(map, 0x1000, NOW_NS), "whole");
	}
}

TEST(times_in_cycles_are_not_taken_for_nanoseconds)
{
	struct dump dump = { 0 };
	struct jitdump_parser parser = { 0 };

	put_header(&dump, 1);
	put_load(&dump, 10, 0x1000, 16, "old");
	put_load(&dump, 20, 0x1000, 16, "new");
	CLEANUP(perf_map_free) struct perf_map *map = parse(&dump, dump.size, &parser);
	assert_null(perf_map_find(map, 0x1000, NOW_NS - 1));
	assert_int_equal(parser.known_until_ns, 0);
}

TEST(a_record_of_no_size_ends_the_reading)
{
	struct dump dump = { 0 };
	struct jitdump_parser parser = { 0 };

	put_header(&dump, 0);
	CLEANUP(perf_map_free) UNUSED struct perf_map *map = parse(&dump, sizeof(dump.bytes), &parser);
	assert_true(parser.is_damaged);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_is_named_where_it_was_loaded_or_moved_to),
		cmocka_unit_test(a_half_written_record_waits_for_the_rest),
		cmocka_unit_test(times_in_cycles_are_not_taken_for_nanoseconds),
		cmocka_unit_test(a_record_of_no_size_ends_the_reading),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
