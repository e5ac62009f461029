/* A made-up JIT whose frames are two words, a filler and the return address, and keep no frame pointer. */
#include "unit.h"
#include "unwind/cursor.h"

#define STACK_START 0x7000
#define FRAME_BYTES 16
#define FILLER 0x5150
#define LEAF 0x1010
#define MIDDLE 0x1021
#define ROOT 0x1031

static struct unwind_result result;

static struct unwind_code find_code(uint64_t address, UNUSED void *context)
{
	return (struct unwind_code){ .kind = address >= LEAF && address < ROOT ? UNWIND_CODE_JIT : UNWIND_CODE_NONE };
}

static enum unwind_step step(const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			     struct unwind_caller *ret, void *context)
{
	assert_int_equal(at_return, frame->address != LEAF);
	if (frame->address == ROOT - 1) {
		ret->end = UNWIND_END_ROOT;
		return UNWIND_STEP_ENDS;
	}
	assert_int_equal(cursor_load(cursor, frame->sp, sizeof(ret->fp), &ret->fp), FAULT_NONE);
	assert_int_equal(cursor_load(cursor, frame->sp + sizeof(ret->fp), sizeof(ret->pc), &ret->pc), FAULT_NONE);
	ret->sp = frame->sp + *(const uint64_t *)context;
	return UNWIND_STEP_TAKEN;
}

static void unwind(unwind_step_hook *hook, uint64_t frame_bytes)
{
	static const uint64_t words[] = { FILLER, MIDDLE, FILLER + 1, ROOT };
	struct unwind_registers registers = { .pc = LEAF };

	registers.values[machine_of_host()->sp] = STACK_START;
	registers.values[machine_of_host()->fp] = 1;
	unwind_copy(&(struct unwind_input){ .find_code = find_code,
					    .step = hook,
					    .step_context = &frame_bytes,
					    .registers = &registers,
					    .stack = { STACK_START, words, sizeof(words) } },
		    &result);
}

TEST(a_hook_leads_through_frames_that_keep_no_frame_pointer)
{
	unwind(NULL, FRAME_BYTES);
	assert_int_equal(result.end, UNWIND_END_NO_FRAME_POINTER);

	unwind(step, FRAME_BYTES);
	assert_int_equal(result.end, UNWIND_END_ROOT);
	assert_int_equal(result.count, 3);
	assert_int_equal(result.frames[0].fp, 1);
	assert_int_equal(result.frames[1].address, MIDDLE - 1);
	assert_int_equal(result.frames[1].fp, FILLER);
	assert_int_equal(result.frames[1].cfa, STACK_START + 2 * FRAME_BYTES);
	assert_int_equal(result.frames[2].fp, FILLER + 1);
	assert_false(result.frames[1].keeps_frame_pointer);
}

TEST(a_hook_that_does_not_move_up_the_stack_ends_the_walk)
{
	unwind(step, 0);
	assert_int_equal(result.end, UNWIND_END_BAD_STACK);
	assert_int_equal(result.count, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hook_leads_through_frames_that_keep_no_frame_pointer),
		cmocka_unit_test(a_hook_that_does_not_move_up_the_stack_ends_the_walk),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
