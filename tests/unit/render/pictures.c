#include "unit.h"

#include "allocation.h"
#include "profiles.h"
#include "render/picture/flame.h"

struct drawing {
	struct diff diff;
	struct flame_options options;
	char *expected;
};

static int draw(const struct drawing *drawing, char **ret)
{
	size_t size;
	FILE *stream = open_memstream(ret, &size);

	int err = flame_write_diff(&drawing->diff, &drawing->options, stream);
	fclose(stream);
	return err;
}

static int draw_and_compare(void *context)
{
	const struct drawing *drawing = context;
	CLEANUP(free) char *text = NULL;

	int err = draw(drawing, &text);
	if (!err)
		assert_string_equal(text, drawing->expected);
	return err;
}

TEST(a_picture_is_whole_or_an_error_when_memory_runs_out)
{
	CLEANUP(profile_free) struct profile *before = profile_of("a;b 1\na;c_[k] 2\n");
	CLEANUP(profile_free) struct profile *after = profile_of("a;b 3\nd 1\n");
	struct drawing drawing = { .options = { .format = FLAME_SVG, .reverse = true } };

	assert_int_equal(diff_prepare(before, after, NULL, &drawing.diff, NULL), 0);
	assert_int_equal(draw(&drawing, &drawing.expected), 0);
	fail_each_allocation(draw_and_compare, &drawing);
	free(drawing.expected);
}

TEST(a_profile_without_samples_is_drawn_as_its_root)
{
	CLEANUP(profile_free) struct profile *empty = profile_of("");
	CLEANUP(free) char *text = NULL;
	struct drawing drawing = { 0 };

	assert_int_equal(diff_prepare(empty, empty, NULL, &drawing.diff, NULL), 0);
	assert_int_equal(draw(&drawing, &text), 0);
	assert_non_null(strstr(text, "<title>all (0 → 0"));
	assert_non_null(strstr(text, "\"stacks\":[]}"));
	assert_null(strstr(text, "nan"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_picture_is_whole_or_an_error_when_memory_runs_out),
		cmocka_unit_test(a_profile_without_samples_is_drawn_as_its_root),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
