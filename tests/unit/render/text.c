#include "allocation.h"
#include "analysis/check.h"
#include "profiles.h"
#include "render/text/callers.h"
#include "render/text/graph.h"
#include "render/text/top.h"
#include "render/text/tree.h"

struct subjects {
	const struct profile *runs[2];
	regex_t pattern;
	char *expected;
};

static int write_reports(const struct subjects *subjects, FILE *stream)
{
	const struct profile *profile = subjects->runs[0];
	struct check_request request = {
		.runs = subjects->runs, .base_count = 1, .new_count = 1, .false_alarms = 0.02
	};
	CLEANUP(check_release) struct check check = { 0 };
	struct diff diff;

	int err = top_write(profile, &(struct top_options){ 0 }, stream);
	err = err ?: top_write(profile, &(struct top_options){ .json = true }, stream);
	err = err ?: tree_write(profile, &(struct tree_options){ .min_share = 0.1 }, stream);
	err = err ?: callers_write(profile, &(struct callers_options){ .pattern = &subjects->pattern }, stream);
	err = err ?: graph_write(profile, &(struct graph_options){ 0 }, stream);
	err = err ?: diff_prepare(profile, subjects->runs[1], NULL, &diff, NULL);
	err = err ?: diff_write_table(&diff, 0, stream);
	err = err ?: check_run(&check, &request, NULL);
	err = err ?: check_write_text(&check, stream);
	return err ?: check_write_json(&check, stream);
}

static int attempt(void *context)
{
	struct subjects *subjects = context;
	CLEANUP(bytes_release) struct bytes text = { 0 };
	FILE *stream = open_memstream(&text.data, &text.size);

	assert_non_null(stream);
	int err = write_reports(subjects, stream);
	fclose(stream);
	if (!err && subjects->expected)
		assert_string_equal(text.data, subjects->expected);
	else if (!err)
		subjects->expected = TAKE(text.data);
	return err;
}

TEST(a_report_is_whole_or_fails_when_any_allocation_does)
{
	CLEANUP(profile_free) struct profile *before = profile_of("main;a;a;b 500\nmain;c 10\n");
	CLEANUP(profile_free) struct profile *after = profile_of("main;a;a;b 900\nmain;d 300\n");
	struct subjects subjects = { .runs = { before, after } };

	assert_int_equal(regcomp(&subjects.pattern, "^a$", REG_EXTENDED), 0);
	assert_int_equal(attempt(&subjects), 0);
	assert_true(fail_each_allocation(attempt, &subjects) > 100);
	free(subjects.expected);
	regfree(&subjects.pattern);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_report_is_whole_or_fails_when_any_allocation_does),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
