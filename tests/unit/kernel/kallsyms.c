#include "kernel/kallsyms.h"

#include "scratch.h"

#define IN_IMAGE 0xffffffff81000150
#define AT_LANDMARK 0xffffffff81000300
#define IN_VARIABLE 0xffffffff82000008
#define IN_MODULE 0xffffffffc0000010
#define UNLOADED 0xffffffffc0000808

static const char *describe(uint64_t address, UNUSED void *context)
{
	switch (address) {
	case IN_IMAGE:
		return "first+0x50/0x100";
	case AT_LANDMARK:
		return "__entry_text_start+0x0/0x10";
	case IN_VARIABLE:
		return "big_lock+0x8/0x20";
	case IN_MODULE:
		return "in_module+0x10/0x40 [module]";
	default:
		return address ? "0xffffffffc0000808" : NULL;
	}
}

TEST(an_address_gets_a_name_only_inside_known_code)
{
	CLEANUP(kallsyms_free) struct kallsyms *kallsyms = NULL;
	uint64_t offset = 0;

	scratch_write("kallsyms", "0000000000000000 A fixed_percpu_data\n0000000000001000 A cpu_debug_store\n");
	assert_int_equal(kallsyms_new(".", describe, NULL, &kallsyms), 0);
	assert_string_equal(kallsyms_function(kallsyms, IN_IMAGE), "first");
	assert_string_equal(kallsyms_function(kallsyms, IN_MODULE), "in_module");
	assert_null(kallsyms_function(kallsyms, AT_LANDMARK));
	assert_null(kallsyms_function(kallsyms, UNLOADED));
	assert_null(kallsyms_function(kallsyms, 0));

	assert_string_equal(kallsyms_variable(kallsyms, IN_VARIABLE, &offset), "big_lock");
	assert_int_equal(offset, 8);
	assert_null(kallsyms_variable(kallsyms, UNLOADED, &offset));
	assert_false(kallsyms_were_missed(kallsyms));
}

TEST(code_that_has_been_unloaded_keeps_its_newest_name)
{
	CLEANUP(kallsyms_free) struct kallsyms *kallsyms = NULL;

	scratch_write("kallsyms", "ffffffff81000000 T _stext\n");
	assert_int_equal(kallsyms_new(".", describe, NULL, &kallsyms), 0);
	for (int i = 0; i < 10000; i++)
		assert_int_equal(kallsyms_add(kallsyms, UNLOADED - 8, 0x10, "bpf_prog_early"), 0);
	assert_int_equal(kallsyms_add(kallsyms, UNLOADED - 8, 0x10, "bpf_prog_late"), 0);
	assert_string_equal(kallsyms_function(kallsyms, UNLOADED), "bpf_prog_late");
	assert_null(kallsyms_function(kallsyms, UNLOADED + 8));
}

TEST(hidden_addresses_give_no_names)
{
	CLEANUP(kallsyms_free) struct kallsyms *kallsyms = NULL;

	scratch_write("kallsyms", "0000000000000000 T _stext\n0000000000000000 T first\n");
	assert_int_equal(kallsyms_new(".", describe, NULL, &kallsyms), 0);
	assert_false(kallsyms_were_missed(kallsyms));
	assert_null(kallsyms_function(kallsyms, IN_IMAGE));
	assert_true(kallsyms_were_missed(kallsyms));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(an_address_gets_a_name_only_inside_known_code),
		SCRATCH_TEST(code_that_has_been_unloaded_keeps_its_newest_name),
		SCRATCH_TEST(hidden_addresses_give_no_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
