#include "proc/kallsyms.h"

#include "scratch.h"

static const char symbols[] = "ffffffff81000000 T _stext\n"
			      "ffffffff81000100 t local_alias\n"
			      "ffffffff81000100 T __ia32_first\n"
			      "ffffffff81000100 T first\n"
			      "ffffffff810001f0 t __pfx_last\n"
			      "ffffffff81000200 t last\n"
			      "ffffffff81000300 T _etext\n"
			      "ffffffff82000000 d big_lock\n"
			      "ffffffff83000000 B _end\n"
			      "ffffffffc0000000 t in_module\t[module]\n";

TEST(an_address_gets_a_name_only_inside_known_code)
{
	CLEANUP(kallsyms_free) struct kallsyms *kallsyms = NULL;
	uint64_t offset = 0;

	scratch_write("kallsyms", symbols);
	assert_int_equal(kallsyms_new(".", true, &kallsyms), 0);
	assert_string_equal(kallsyms_function(kallsyms, 0xffffffff81000150), "first");
	assert_string_equal(kallsyms_function(kallsyms, 0xffffffff810002ff), "last");
	assert_null(kallsyms_function(kallsyms, 0xffffffff81000300));
	assert_string_equal(kallsyms_function(kallsyms, 0xffffffffc0000010), "in_module");
	assert_null(kallsyms_function(kallsyms, 0xffffffffc1000000));

	assert_int_equal(kallsyms_add(kallsyms, 0xffffffffc0000800, 0x10, "bpf_prog_late"), 0);
	assert_string_equal(kallsyms_function(kallsyms, 0xffffffffc0000808), "bpf_prog_late");
	assert_string_equal(kallsyms_variable(kallsyms, 0xffffffff82000008, &offset), "big_lock");
	assert_int_equal(offset, 8);
	assert_null(kallsyms_variable(kallsyms, 0xffff888000000000, &offset));
	assert_false(kallsyms_are_hidden(kallsyms));
}

TEST(hidden_addresses_give_no_names)
{
	CLEANUP(kallsyms_free) struct kallsyms *kallsyms = NULL;

	scratch_write("kallsyms", "0000000000000000 T _stext\n0000000000000000 T first\n");
	assert_int_equal(kallsyms_new(".", false, &kallsyms), 0);
	assert_null(kallsyms_function(kallsyms, 0xffffffff81000150));
	assert_true(kallsyms_are_hidden(kallsyms));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(an_address_gets_a_name_only_inside_known_code),
		SCRATCH_TEST(hidden_addresses_give_no_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
