/* JIT code, on stacks that are written out by hand. No walk here has a root: the count shows how far it was trusted. */
#include "machine/machine.h"
#include "unit.h"
#include "unwind/unwind.h"

#define STACK 0x7000
#define LEAF 0x1010
#define CALLER 0x1020
#define OUTER 0x1030
#define DATA 0x5150

static struct unwind_result result;
static struct unwind_registers registers;

static struct unwind_code find_code(uint64_t address, UNUSED void *context)
{
	return (struct unwind_code){ .kind = address >= LEAF && address < OUTER ? UNWIND_CODE_JIT : UNWIND_CODE_NONE };
}

static bool always(UNUSED uint64_t address, UNUSED bool at_return, UNUSED void *context)
{
	return true;
}

static struct unwind_input input_of(const uint64_t *words, size_t count, size_t fp_index)
{
	registers = (struct unwind_registers){ .pc = LEAF };
	registers.values[machine_of_host()->sp] = STACK;
	registers.values[machine_of_host()->fp] = STACK + fp_index * sizeof(*words);
	return (struct unwind_input){ .find_code = find_code,
				      .registers = &registers,
				      .stack = { STACK, words, count * sizeof(*words) } };
}

TEST(a_frame_pointer_is_not_followed_over_a_return_address)
{
	for (size_t slot = 0; slot < 4; slot++) {
		uint64_t words[] = { DATA, DATA, DATA, DATA, 0, OUTER };
		struct unwind_input input = input_of(words, LENGTH(words), 4);

		unwind_copy(&input, &result);
		assert_int_equal(result.count, 2);

		words[slot] = CALLER;
		unwind_copy(&input, &result);
		assert_int_equal(result.end, UNWIND_END_NO_FRAME_POINTER);
		assert_int_equal(result.count, 1);
	}
}

TEST(a_stale_return_address_is_passed_where_frame_pointers_are_promised)
{
	const uint64_t words[] = { DATA, DATA, CALLER, DATA, 0, OUTER };
	struct unwind_input input = input_of(words, LENGTH(words), 4);

	input.promises_frame_pointer = always;
	unwind_copy(&input, &result);
	assert_int_equal(result.count, 2);
	assert_int_equal(result.frames[1].address, OUTER - 1);
}

TEST(a_stub_that_makes_no_frame_does_not_lose_its_caller)
{
	bool has_link = machine_of_host()->has_link_register;
	const uint64_t words[] = { has_link ? DATA : CALLER, DATA, 0, OUTER };
	struct unwind_input input = input_of(words, LENGTH(words), 2);

	/* br x16, or jmp *%rbx */
	input.code = (const uint8_t *)(has_link ? "\x00\x02\x1f\xd6" : "\xff\xe3\x90\x90");
	input.code_bytes = 4;
	input.promises_frame_pointer = always;
	if (has_link)
		registers.values[machine_of_host()->return_column] = CALLER;

	unwind_copy(&input, &result);
	assert_int_equal(result.end, UNWIND_END_NO_FRAME_POINTER);
	assert_int_equal(result.count, 1);
}

TEST(a_chain_is_followed_only_where_frame_pointers_are_promised)
{
	const uint64_t chain[] = { LEAF, CALLER, OUTER };
	struct unwind_input input = { .find_code = find_code, .chain = chain, .chain_count = LENGTH(chain) };

	input.promises_frame_pointer = always;
	unwind_chain(&input, &result);
	assert_int_equal(result.count, 3);

	input.promises_frame_pointer = NULL;
	unwind_chain(&input, &result);
	assert_int_equal(result.end, UNWIND_END_NO_FRAME_POINTER);
	assert_int_equal(result.count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_pointer_is_not_followed_over_a_return_address),
		cmocka_unit_test(a_stale_return_address_is_passed_where_frame_pointers_are_promised),
		cmocka_unit_test(a_stub_that_makes_no_frame_does_not_lose_its_caller),
		cmocka_unit_test(a_chain_is_followed_only_where_frame_pointers_are_promised),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
