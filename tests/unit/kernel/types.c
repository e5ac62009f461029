#include "kernel/types.h"

#include "unit.h"

#define WORD_BITS 64

static const struct btf_type *find(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name(btf, name);
	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

static const struct btf_type *member_type(const struct btf *btf, const struct btf_type *type, int index)
{
	return btf__type_by_id(btf, btf__resolve_type(btf, btf_members(type)[index].type));
}

TEST(an_excerpt_keeps_the_layout_of_what_is_read_and_nothing_else)
{
	CLEANUP(btf__free) struct btf *kernel = btf__new_empty();
	CLEANUP(btf__free) struct btf *own = btf__new_empty();

	int far = btf__add_struct(kernel, "only_pointed_to", 0);
	int word = btf__add_int(kernel, "long int", 8, BTF_INT_SIGNED);
	int pointer = btf__add_ptr(kernel, far);
	int words = btf__add_array(kernel, word, btf__add_const(kernel, word), 3);
	int inner = btf__add_union(kernel, "contained", 24);
	btf__add_field(kernel, "words", words, 0, 0);
	int alias = btf__add_typedef(kernel, "contained_t", inner);
	btf__add_struct(kernel, "task", 40);
	btf__add_field(kernel, "next", pointer, 0, 0);
	btf__add_field(kernel, "inside", alias, WORD_BITS, 0);
	btf__add_field(kernel, "flag", word, 4 * WORD_BITS + 5, 1);
	btf__add_struct(own, "task___older", 0);

	CLEANUP(btf__free) struct btf *excerpt = types_excerpt(kernel, own);
	const struct btf_type *task = find(excerpt, "task");
	assert_non_null(task);
	assert_int_equal(task->size, 40);
	assert_true(btf_is_ptr(member_type(excerpt, task, 0)));
	assert_ptr_equal(member_type(excerpt, task, 1), find(excerpt, "contained"));
	assert_int_equal(btf__resolve_size(excerpt, btf_members(find(excerpt, "contained"))[0].type), 24);
	assert_int_equal(btf_member_bit_offset(task, 2), 4 * WORD_BITS + 5);
	assert_int_equal(btf_member_bitfield_size(task, 2), 1);
	assert_null(find(excerpt, "only_pointed_to"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_excerpt_keeps_the_layout_of_what_is_read_and_nothing_else),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
