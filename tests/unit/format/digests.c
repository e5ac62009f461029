#include "format/digests.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "unit.h"

/* Each text is the bytes of its own number. */
static int read_number(void *questions, const char *text, size_t size, uint32_t *ret_number)
{
	++*(size_t *)questions;
	memcpy(ret_number, text, size);
	return 0;
}

static int refuse(UNUSED void *context, UNUSED const char *text, UNUSED size_t size, UNUSED uint32_t *ret_number)
{
	return -EDOM;
}

/* Returns how often the numberer was asked. */
static size_t look_up_all_below(struct digests *digests, uint32_t end)
{
	size_t questions = 0;

	for (uint32_t first = 0; first < end; first += DIGESTS_BATCH) {
		struct digests_batch batch = { .count = DIGESTS_BATCH };
		uint32_t expected[DIGESTS_BATCH], numbers[DIGESTS_BATCH];
		for (size_t i = 0; i < DIGESTS_BATCH; i++) {
			expected[i] = first + i;
			batch.texts[i] = (struct digests_text){ (const char *)&expected[i], sizeof(expected[i]) };
		}
		assert_int_equal(digests_number(digests, &batch, read_number, &questions, numbers), 0);
		assert_memory_equal(numbers, expected, sizeof(numbers));
	}
	return questions;
}

TEST(a_text_is_asked_about_once)
{
	struct digests digests = { 0 };

	assert_int_equal(look_up_all_below(&digests, 3200), 3200);
	assert_int_equal(look_up_all_below(&digests, 6400), 3200);
	digests_release(&digests);
}

TEST(too_many_texts_are_forgotten_and_their_numbers_stay_right)
{
	struct digests digests = { 0 };

	assert_int_equal(look_up_all_below(&digests, 1120000), 1120000);
	assert_int_equal(look_up_all_below(&digests, 3200), 3200);
	digests_release(&digests);
}

TEST(a_failure_is_passed_on_and_not_remembered)
{
	struct digests digests = { 0 };
	uint32_t number = 0;
	struct digests_batch batch = { 1, { { (const char *)&number, sizeof(number) } } };

	assert_int_equal(digests_number(&digests, &batch, refuse, NULL, &number), -EDOM);
	assert_int_equal(look_up_all_below(&digests, DIGESTS_BATCH), DIGESTS_BATCH);
	digests_release(&digests);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_text_is_asked_about_once),
		cmocka_unit_test(too_many_texts_are_forgotten_and_their_numbers_stay_right),
		cmocka_unit_test(a_failure_is_passed_on_and_not_remembered),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
