#include "base/notes.h"

#include <string.h>

#include "unit.h"

TEST(a_note_is_kept_once_in_order_and_printable)
{
	CLEANUP(notes_release) struct notes notes = { 0 };
	CLEANUP(notes_release) struct notes more = { 0 };

	assert_false(notes_add(&notes, "file %s", "a\n\xff") || notes_add(&notes, "second") ||
		     notes_add(&more, "third") || notes_add(&more, "sec%s", "ond") || notes_move(&notes, &more));
	assert_int_equal(notes_count(&more), 0);
	assert_int_equal(notes_count(&notes), 3);
	assert_string_equal(notes_get(&notes, 0), "file a??");
	assert_string_equal(notes_get(&notes, 1), "second");
	assert_string_equal(notes_get(&notes, 2), "third");
}

TEST(a_full_list_says_that_notes_were_left_out)
{
	CLEANUP(notes_release) struct notes notes = { 0 };

	for (int i = 0; i < 2 * MAX_NOTES; i++)
		assert_int_equal(notes_add(&notes, "note %d", i), 0);
	assert_int_equal(notes_count(&notes), MAX_NOTES);
	assert_non_null(strstr(notes_get(&notes, MAX_NOTES - 1), "left out"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_note_is_kept_once_in_order_and_printable),
		cmocka_unit_test(a_full_list_says_that_notes_were_left_out),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
