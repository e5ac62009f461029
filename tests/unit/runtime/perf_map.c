#include "runtime/perf_map/map.h"

#include <string.h>

#include "base/units.h"
#include "runtime/perf_map/name.h"
#include "unit.h"

static struct perf_map *map_of(const char *text)
{
	struct perf_map *map = NULL;
	assert_int_equal(perf_map_new(MIB, &map), 0);
	assert_int_equal(perf_map_feed(map, text, strlen(text), 0), 0);
	return map;
}

static void feed(struct perf_map *map, const char *text)
{
	assert_int_equal(perf_map_feed(map, text, strlen(text), 0), 0);
}

static void assert_name(const struct perf_map *map, uint64_t address, const char *expected)
{
	const char *name = perf_map_find(map, address, 0);
	assert_string_equal(name ? name : "(none)", expected ? expected : "(none)");
}

TEST(an_entry_covers_its_range_and_no_more)
{
	CLEANUP(perf_map_free) struct perf_map *map = map_of("1000 10 first one\n0x0000000000001020 0X1F second\r\n");
	assert_name(map, 0xfff, NULL);
	assert_name(map, 0x1000, "first one");
	assert_name(map, 0x100f, "first one");
	assert_name(map, 0x1010, NULL);
	assert_name(map, 0x103e, "second");
}

TEST(the_newest_entry_wins)
{
	CLEANUP(perf_map_free) struct perf_map *map = map_of("1000 100 old\n1000 100 newer\n1040 10 newest\n");
	assert_name(map, 0x103f, "newer");
	assert_name(map, 0x1040, "newest");
	assert_name(map, 0x1050, "newer");
}

TEST(code_that_took_another_s_place_names_no_earlier_sample)
{
	CLEANUP(perf_map_free) struct perf_map *map = map_of("1000 10 old\n");
	assert_int_equal(perf_map_add(map, 0x1008, 0x10, "new", 500), 0);
	assert_int_equal(perf_map_add(map, 0x2000, 0x10, "first there", 500), 0);
	assert_int_equal(perf_map_add(map, 0x1008, 0x10, "new", 900), 0);

	assert_null(perf_map_find(map, 0x1008, 499));
	assert_string_equal(perf_map_find(map, 0x1008, 500), "new");
	assert_string_equal(perf_map_find(map, 0x2000, 1), "first there");
}

TEST(a_half_written_line_counts_once_it_ends)
{
	CLEANUP(perf_map_free) struct perf_map *map = map_of("1000 10 old\n1000 10 ne");
	assert_name(map, 0x1000, "old");
	feed(map, "w\n");
	assert_name(map, 0x1000, "new");
}

TEST(a_line_whose_start_was_skipped_is_no_entry)
{
	CLEANUP(perf_map_free) struct perf_map *map = map_of("");
	perf_map_restart(map, true);
	feed(map, "00 10 tail\n2000 10 whole\n");
	assert_name(map, 0, NULL);
	assert_name(map, 0x2000, "whole");
}

TEST(malformed_lines_cost_only_themselves)
{
	CLEANUP(perf_map_free)
	struct perf_map *map =
		map_of("\nhello\n1000\n1000 10\n1000 10 \n1000 0 empty\n1000 -1 negative\n1000 ffffffffffffffff wraps\n"
		       "10000000000001000 10 long\n1000 10x name\n3000 10 good\n");
	assert_name(map, 0x1000, NULL);
	assert_name(map, 0x3000, "good");
}

TEST(a_long_name_is_cut)
{
	CLEANUP(perf_map_free) struct perf_map *map = map_of("1000 10 ");
	for (size_t i = 0; i < PERF_MAP_MAX_LINE_BYTES; i++)
		feed(map, "xx");
	feed(map, "\n2000 10 next\n");
	assert_int_equal(strlen(perf_map_find(map, 0x1000, 0)), PERF_MAP_MAX_LINE_BYTES - strlen("1000 10 "));
	assert_name(map, 0x2000, "next");
}

/* With a small budget an address may lose its name, but never get an older one. */
static void compare_with_painting(size_t max_bytes, bool expects_drops)
{
	enum {
		SPACE = 1 << 16,
		ENTRIES = 20000,
		MAX_SIZE = 40
	};
	CLEANUP(free) unsigned *painted = calloc(SPACE + MAX_SIZE, sizeof(*painted));
	CLEANUP(perf_map_free) struct perf_map *map = NULL;
	assert_int_equal(perf_map_new(max_bytes, &map), 0);

	uint64_t seed = 1;
	for (unsigned entry = 1; entry <= ENTRIES; entry++) {
		unsigned start = next_random(&seed) % SPACE;
		unsigned size = 1 + next_random(&seed) % MAX_SIZE;
		char line[64];
		snprintf(line, sizeof(line), "%x %x %u\n", start, size, entry);
		feed(map, line);
		assert_true(perf_map_bytes(map) <= max_bytes);
		while (size--)
			painted[start + size] = entry;
	}

	assert_int_equal(perf_map_dropped_entries(map), expects_drops);
	for (unsigned address = 0; address < SPACE; address++) {
		const char *name = perf_map_find(map, address, 0);
		if (name || !expects_drops || painted[address] > ENTRIES - 100)
			assert_int_equal(name ? strtoul(name, NULL, 10) : 0, painted[address]);
	}
}

TEST(random_overlaps_agree_with_painting_each_address)
{
	compare_with_painting(8 * MIB, false);
}

TEST(past_the_budget_the_oldest_entries_go)
{
	compare_with_painting(64 * KIB, true);
}

TEST(names_are_tidied)
{
	static const struct {
		const char *written, *function, *file;
	} cases[] = {
		{ "JS:*parse /srv/app.js:10:3", "parse (app.js)", "/srv/app.js" },
		{ "LazyCompile:~parse /srv/app.js:10", "parse (app.js)", "/srv/app.js" },
		{ "JS:^get size /my app/a b.js:7:1", "get size (a b.js)", "/my app/a b.js" },
		{ "JS:+run file:///srv/m.mjs:2:1", "run (m.mjs)", "file:///srv/m.mjs" },
		{ "JS:~ /srv/app.js:4:9", "<anonymous> (app.js:4)", "/srv/app.js" },
		{ "JS:~emit node:internal/events:1:1", "emit (node:internal/events)", "node:internal/events" },
		{ "JS:*f :1:11", "f (eval)", "" },
		{ "Builtin:ArrayMap", "Builtin:ArrayMap", "" },
		{ "Lpkg/Foo;::bar", "pkg/Foo::bar", "" },
		{ "Lpkg/Foo;bar(Ljava/lang/String;)V", "pkg/Foo::bar", "" },
		{ "long[] pkg.Foo.bar(int, java.lang.String)", "pkg.Foo.bar", "" },
		{ "void H$$Lambda$1/0x00007f9518000a08.run()", "H$$Lambda$1.run", "" },
		{ "StubRoutines (1)", "StubRoutines (1)", "" },
		{ "void ns::f(int)", "void ns::f(int)", "" },
		{ "py::Shop.sell:/srv/shop.py", "Shop.sell (shop.py)", "/srv/shop.py" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct jit_name name;
		jit_name_tidy(cases[i].written, &name);
		assert_string_equal(name.function, cases[i].function);
		assert_string_equal(name.file, cases[i].file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_covers_its_range_and_no_more),
		cmocka_unit_test(the_newest_entry_wins),
		cmocka_unit_test(code_that_took_another_s_place_names_no_earlier_sample),
		cmocka_unit_test(a_half_written_line_counts_once_it_ends),
		cmocka_unit_test(a_line_whose_start_was_skipped_is_no_entry),
		cmocka_unit_test(malformed_lines_cost_only_themselves),
		cmocka_unit_test(a_long_name_is_cut),
		cmocka_unit_test(random_overlaps_agree_with_painting_each_address),
		cmocka_unit_test(past_the_budget_the_oldest_entries_go),
		cmocka_unit_test(names_are_tidied),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
