#include "machine/references.h"
#include "runtime/erlang/leaf.h"
#include "runtime/erlang/record.h"
#include "unit.h"

static void assert_name(const char *module, const char *function, const char *expected)
{
	char name[ERLANG_NAME_BYTES];

	erlang_name_function(module, function, 2, name);
	assert_string_equal(name, expected);
}

TEST(names_are_as_their_language_writes_them)
{
	assert_name("lists", "map_1", "lists:map_1/2");
	assert_name("gleam@list", "-fold/3-fun-0-", "gleam@list:'-fold/3-fun-0-'/2");
	assert_name("OTP-PUB-KEY", "", "'OTP-PUB-KEY':''/2");
	assert_name("Elixir.Shop.Till", "paid?", "Shop.Till.paid?/2");
	assert_name("Elixir.Shop", "-sell/10-fun-3-", "anonymous fn/2 in Shop.sell/10");
	assert_name("Elixir.Kernel", "-//2-fun-0-", "anonymous fn/2 in Kernel.//2");
	assert_name("Elixir.Kernel", "-", "Kernel.-/2");
}

#define X86(...) erlang_leaf_of_x86((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))
#define SUB_RSP_24 0x48, 0x83, 0xec, 24
#define ADD_RSP_24 0x48, 0x83, 0xc4, 24
#define MOV_RAX 0x48, 0x8b, 0x03
#define JNE 0x75, 0x10
#define CALL 0xe8, 1, 2, 3, 4
#define ENTER_C 0x48, 0x89, 0xe5, 0x48, 0x8d, 0x63, 0x80
#define LEAVE_C 0x48, 0x89, 0xec

TEST(room_on_the_stack_is_new_until_the_flow_leaves_or_frees_it)
{
#ifdef __x86_64__
	assert_int_equal(X86(MOV_RAX, SUB_RSP_24).new_slots, 3);
	assert_int_equal(X86(SUB_RSP_24, MOV_RAX, JNE, MOV_RAX).new_slots, 3);
	assert_int_equal(X86(SUB_RSP_24, CALL).new_slots, 3);
	assert_int_equal(X86(SUB_RSP_24, ENTER_C, CALL, LEAVE_C, MOV_RAX).new_slots, 3);
	assert_int_equal(X86(SUB_RSP_24, ADD_RSP_24).new_slots, 0);
	assert_int_equal(X86(SUB_RSP_24, CALL, MOV_RAX).new_slots, 0);
	assert_int_equal(X86(SUB_RSP_24, 0xc3, MOV_RAX).new_slots, 0);
#endif
}

#define ARM(...)                                                                                                       \
	erlang_leaf_of_arm64((const uint8_t *)(const uint32_t[]){ __VA_ARGS__ },                                       \
			     sizeof((const uint32_t[]){ __VA_ARGS__ }))
#define PUSH_LINK 0xf81f8e9e
#define POP_LINK 0xf840869e
#define SUB_X20_16 0xd1004294
#define ADD_X20_16 0x91004294
#define NOP 0xd503201f
#define RET 0xd65f03c0

TEST(the_link_register_has_the_caller_only_before_the_push_and_after_the_pop)
{
	assert_true(erlang_leaf_of_arm64((const uint8_t *)"", 0).has_caller_in_link);
	assert_false(ARM(PUSH_LINK).has_caller_in_link);
	assert_true(ARM(SUB_X20_16, ADD_X20_16, POP_LINK, NOP).has_caller_in_link);
	assert_false(ARM(POP_LINK, RET, NOP).has_caller_in_link);
	assert_int_equal(ARM(PUSH_LINK, SUB_X20_16, NOP).new_slots, 2);
	assert_int_equal(ARM(SUB_X20_16, NOP, ADD_X20_16).new_slots, 0);
}

TEST(a_reference_on_arm64_may_have_instructions_between_its_halves)
{
	/* adrp x0, +0x2000; nop; add x0, x0, 832; add x1, x0, 8; bl +16 */
	static const uint32_t code[] = { 0xd0000000, NOP, 0x910d0000, 0x91002001, 0x94000004 };
	struct references found =
		references_find(&machine_arm64, (struct code){ (const uint8_t *)code, 0, sizeof(code), 0x5040 });

	assert_int_equal(found.count, 1);
	assert_int_equal(found.addresses[0], 0x7000 + 832);
	assert_int_equal(found.first_call, 0x5060);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_as_their_language_writes_them),
		cmocka_unit_test(room_on_the_stack_is_new_until_the_flow_leaves_or_frees_it),
		cmocka_unit_test(the_link_register_has_the_caller_only_before_the_push_and_after_the_pop),
		cmocka_unit_test(a_reference_on_arm64_may_have_instructions_between_its_halves),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
