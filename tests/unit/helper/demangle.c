#include "helper/elf/demangle.h"

#include <string.h>

#include "helper/names/names.h"
#include "unit.h"

static void expect(const char *symbol, const char *name)
{
	char text[NAMES_MAX_TEXT];

	demangle(symbol, text, sizeof(text));
	assert_string_equal(text, name);
}

TEST(drops_versions_and_the_marks_on_a_copy)
{
	expect("memcpy@@GLIBC_2.14", "memcpy");
	expect("__GI___libc_read", "__libc_read");
	expect("parse.cold", "parse");
	expect("parse.constprop.0.isra.0", "parse");
	expect("parse.part.0.cold", "parse");
	expect("parse.llvm.8374651", "parse");
	expect("_ZN3foo3barEi.isra.0", "foo::bar");
}

TEST(keeps_dots_that_belong_to_the_name)
{
	expect("work._omp_fn.0", "work._omp_fn.0");
	expect("_ZN3app5solveEl._omp_fn.1", "app::solve._omp_fn.1");
	expect("_ZN3app5solveEl._omp_fn.1.cold", "app::solve._omp_fn.1");
	expect("_ZN3app5solveEl.17", "app::solve");
	expect("net/http.(*conn).serve", "net/http.(*conn).serve");
	expect("main.partition", "main.partition");
	expect(".cold", ".cold");
	expect("", "");
}

TEST(gives_cpp_without_argument_lists)
{
	expect("_ZNK3app5Cache3getERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", "app::Cache::get");
	expect("_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back");
	expect("_Z3maxIiET_S0_S0_", "max<int>");
	expect("_ZN3app4nameB5cxx11Ev", "app::name");
	expect("_ZN12_GLOBAL__N_16Worker3runEv", "(anonymous namespace)::Worker::run");
	expect("_ZThn8_N1B1fEi", "non-virtual thunk to B::f");
	expect("_Znwm", "operator new");
}

TEST(keeps_lambdas_and_call_operators_whole)
{
	expect("_ZNK4LessclEii", "Less::operator()");
	expect("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()");
	expect("_ZZNK3app4Pool3runEPFviEENKUlvE0_clEv", "app::Pool::run::{lambda()#2}::operator()");
	expect("_ZZZ4workiENKUlvE_clEvENKUlcE_clEc", "work::{lambda()#1}::operator()::{lambda(char)#1}::operator()");
}

TEST(gives_both_rust_manglings_without_hashes)
{
	expect("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
	expect("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.123", "app::main::{{closure}}");
	expect("_ZN45_$LT$app..part..Disk$u20$as$u20$app..Read$GT$4read17h0123456789abcdefE",
	       "<app::part::Disk as app::Read>::read");
	expect("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
	expect("_RNvC03foo", "::foo");
	expect("_RNCNvCs1234_7mycrate4main0B3_.llvm.99", "mycrate::main::{closure#0}");
}

TEST(leaves_what_only_looks_mangled)
{
	expect("_Zebra", "_Zebra");
	expect("_Read_block", "_Read_block");
}

TEST(a_long_name_loses_its_template_arguments_before_its_end)
{
	char text[32];

	demangle("_ZNSt6vectorIiSaIiEE9push_backERKi", text, sizeof(text));
	assert_string_equal(text, "std::vector<...>::push_back");
	demangle("a_plain_name_that_is_far_too_long_for_this", text, sizeof(text));
	assert_string_equal(text, "a_plain_name_that_is_far_too...");
}

TEST(a_name_that_would_expand_to_terabytes_stays_mangled)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char symbol[NAMES_MAX_TEXT];
	int length = sprintf(symbol, "_Z1fI1AIiiE");

	for (size_t i = 1; i < strlen(digits); i++)
		length += sprintf(symbol + length, "S0_IS%c_S%c_E", digits[i], digits[i]);
	sprintf(symbol + length, "Evv");
	expect(symbol, symbol);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(drops_versions_and_the_marks_on_a_copy),
		cmocka_unit_test(keeps_dots_that_belong_to_the_name),
		cmocka_unit_test(gives_cpp_without_argument_lists),
		cmocka_unit_test(keeps_lambdas_and_call_operators_whole),
		cmocka_unit_test(gives_both_rust_manglings_without_hashes),
		cmocka_unit_test(leaves_what_only_looks_mangled),
		cmocka_unit_test(a_long_name_loses_its_template_arguments_before_its_end),
		cmocka_unit_test(a_name_that_would_expand_to_terabytes_stays_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
