#include "base/table.h"

#include <string.h>

#include "base/intern.h"
#include "unit.h"

#define KEYS 500

static bool is_odd(UNUSED const void *key, void *value, void *asked)
{
	++*(size_t *)asked;
	return *(uint64_t *)value & 1;
}

TEST(table_agrees_with_a_plain_array)
{
	CLEANUP(table_release) struct table table = TABLE_OF(uint32_t, uint64_t);
	uint64_t model[KEYS] = { 0 }, seed = 1;

	for (int step = 1; step <= 50000; step++) {
		uint32_t key = next_random(&seed) % KEYS;
		if (next_random(&seed) % 3) {
			bool created;
			uint64_t *value = table_insert(&table, &key, &created);
			assert_int_equal(created, !model[key]);
			assert_int_equal(*value, model[key]);
			*value = model[key] = step;
		} else {
			assert_int_equal(table_remove(&table, &key), model[key] != 0);
			model[key] = 0;
		}
		if (step % 1000)
			continue;

		size_t before = table.count, asked = 0, seen = 0, expected = 0;
		table_remove_if(&table, is_odd, &asked);
		assert_int_equal(asked, before);
		for (key = 0; key < KEYS; key++) {
			model[key] = model[key] & 1 ? 0 : model[key];
			expected += model[key] != 0;
			assert_int_equal(table_find(&table, &key) != NULL, model[key] != 0);
		}
		TABLE_FOREACH(uint64_t, value, &table) {
			assert_int_equal(*value, model[*(const uint32_t *)table_key(&table, value)]);
			seen++;
		}
		assert_int_equal(seen, expected);
	}
}

TEST(intern_numbers_distinct_strings_in_order)
{
	CLEANUP(intern_release) struct intern intern = { 0 };
	const char *first = intern_string(&intern, "0");
	char text[16];
	uint32_t id;

	for (uint32_t i = 0; i < 20000; i++) {
		snprintf(text, sizeof(text), "%u", i % 10000);
		assert_int_equal(intern_add(&intern, text, strlen(text), &id), 0);
		assert_int_equal(id, i % 10000);
		assert_string_equal(intern_get(&intern, id), text);
	}
	assert_ptr_equal(first, intern_get(&intern, 0));
	assert_false(intern_find(&intern, "x", 1, &id));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_agrees_with_a_plain_array),
		cmocka_unit_test(intern_numbers_distinct_strings_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
