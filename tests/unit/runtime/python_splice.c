#include "runtime/python/splice.h"

#include <ctype.h>
#include <string.h>

#include "unit.h"

#define STACK_BASE UINT64_C(0x7ffcfffffe00)
#define FRAME_BYTES 256

/* Stacks are spelt leaf first, a character to a frame.
 * Native: 'E' is the evaluator and '.' any other; a final '~' says that the root was not reached.
 * Python: a letter is a frame, and a digit ends a call that ran in the native frame of that index.
 * In the result, '?' marks missing frames. */
static void check(enum python_style style, const char *native, const char *python, enum python_end end,
		  const char *expected)
{
	struct {
		struct python_stack stack;
		union {
			struct python_frame_item frame;
			struct python_call_item call;
		} items[32];
	} record = { .stack = { .item_bytes = strlen(python) * PYTHON_ITEM_ALIGNMENT, .end = end } };

	for (size_t i = 0; python[i]; i++) {
		uint64_t address = STACK_BASE + (uint64_t)(python[i] - '0') * FRAME_BYTES + sizeof(address);
		if (isdigit(python[i]))
			record.items[i].call = (struct python_call_item){ PYTHON_ITEM_CALL, .stack_address = address };
		else
			record.items[i].frame = (struct python_frame_item){ PYTHON_ITEM_FRAME, .code = python[i] };
	}

	struct splice splice = { .native_is_whole = !strchr(native, '~') };
	for (size_t i = 0; i < strcspn(native, "~"); i++) {
		uint64_t sp = STACK_BASE + i * FRAME_BYTES;
		struct splice_native frame = { sp, sp + FRAME_BYTES, native[i] == 'E' };
		assert_int_equal(ARRAY_PUSH(splice.native, frame), 0);
	}
	assert_int_equal(python_splice(&splice, style, python_record_of(&record, sizeof(record))), 0);

	char result[64] = "";
	for (size_t i = 0; i < splice.result.count; i++) {
		struct splice_frame frame = splice.result.items[i];
		result[i] = '?';
		if (frame.type != SPLICE_MISSING)
			result[i] = (char)(frame.type == SPLICE_INTERPRETED ? python_frame_of(frame.handle).code
									    : native[frame.native_index]);
	}
	splice_release(&splice);
	assert_string_equal(result, expected);
}

TEST(frames_take_the_place_of_their_evaluator)
{
	check(PYTHON_STYLE_ENTRY_FLAG, ".E..E.", "ab1c4", PYTHON_END_ROOT, ".ab..c.");
	check(PYTHON_STYLE_FRAME_PER_CALL, ".E..E.", "ab", PYTHON_END_ROOT, ".a..b.");
}

TEST(an_evaluator_without_a_symbol_is_found_by_its_stack)
{
	check(PYTHON_STYLE_ENTRY_FRAME, "....E.", "ab1c4", PYTHON_END_ROOT, ".ab..c.");
	check(PYTHON_STYLE_FRAME_PER_CALL, "....E.", "a1b4", PYTHON_END_ROOT, ".a..b.");
	check(PYTHON_STYLE_FRAME_PER_CALL, "..E.E.", "abc", PYTHON_END_ROOT, "..ab.c.");
}

TEST(an_evaluator_that_is_starting_takes_no_frame_from_its_caller)
{
	check(PYTHON_STYLE_ENTRY_FRAME, "E.E.", "ab2", PYTHON_END_ROOT, "E.ab.");
	check(PYTHON_STYLE_ENTRY_FRAME, "E.E.", "0ab2", PYTHON_END_ROOT, "E.ab.");
	check(PYTHON_STYLE_FRAME_PER_CALL, "E.E.E.", "ab", PYTHON_END_ROOT, "E.a.b.");
	check(PYTHON_STYLE_FRAME_PER_CALL, "E.E.E.", "a0b2", PYTHON_END_ROOT, "E.a.b.");
}

TEST(python_frames_go_on_where_native_ones_end)
{
	check(PYTHON_STYLE_ENTRY_FLAG, ".E.~", "a1bc7d9", PYTHON_END_ROOT, ".a.bcd");
	check(PYTHON_STYLE_FRAME_PER_CALL, ".E.~", "abc", PYTHON_END_ROOT, ".a.bc");
}

TEST(a_walk_that_was_cut_short_is_marked_where_it_ended)
{
	check(PYTHON_STYLE_ENTRY_FLAG, "E.E.E.", "a0bc", PYTHON_END_TOO_DEEP, "a.bc?.E.");
	check(PYTHON_STYLE_FRAME_PER_CALL, "E.E.E.", "ab", PYTHON_END_UNREADABLE, "a.b?.E.");
}

TEST(missing_frames_are_marked_once)
{
	check(PYTHON_STYLE_ENTRY_FLAG, ".E.E.", "", PYTHON_END_NO_FRAMES, ".?E.E.");
	check(PYTHON_STYLE_ENTRY_FLAG, ".E.E.", "", PYTHON_END_UNREADABLE, ".?E.E.");
	check(PYTHON_STYLE_ENTRY_FLAG, "E.E.E.", "a0", PYTHON_END_ROOT, "a.?E.E.");
	check(PYTHON_STYLE_ENTRY_FLAG, "...", "", PYTHON_END_NO_FRAMES, "...");
}

static void check_text(uint8_t character_bytes, const void *characters, uint16_t size, const char *expected)
{
	struct {
		struct python_stack stack;
		struct python_text_item item;
		char characters[28];
	} bytes = { { .item_bytes = sizeof(bytes) - sizeof(bytes.stack) },
		    { PYTHON_ITEM_TEXT, character_bytes, size },
		    "" };
	memcpy(bytes.characters, characters, MIN(size, sizeof(bytes.characters)));

	struct python_record record = python_record_of(&bytes, sizeof(bytes));
	struct python_text text;
	assert_int_equal(python_record_text(&record, 0, &text), expected != NULL);
	if (expected)
		assert_string_equal(text.utf8, expected);
}

TEST(strings_of_each_width_become_utf8)
{
	static const char too_long[100];

	check_text(1, "gr\366\337\0e", 6, "größ?e");
	check_text(2, (uint16_t[]){ 0x8a08, 'a', 0xdc80 }, 6, "計a?");
	check_text(4, (uint32_t[]){ 0x20bb7, 0x110000 }, 8, "𠮷?");
	check_text(3, "abc", 3, NULL);
	check_text(1, too_long, sizeof(too_long), NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_take_the_place_of_their_evaluator),
		cmocka_unit_test(an_evaluator_without_a_symbol_is_found_by_its_stack),
		cmocka_unit_test(an_evaluator_that_is_starting_takes_no_frame_from_its_caller),
		cmocka_unit_test(python_frames_go_on_where_native_ones_end),
		cmocka_unit_test(a_walk_that_was_cut_short_is_marked_where_it_ended),
		cmocka_unit_test(missing_frames_are_marked_once),
		cmocka_unit_test(strings_of_each_width_become_utf8),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
