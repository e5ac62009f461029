#include "cli/arguments.h"

#include <string.h>

#include "unit.h"

static const struct spelling spellings[] = {
	{ "output", "o", 1, true, "output" },
	{ "verbose", "v", 1, false, "verbose" },
	{ "offcpu", "", 0, false, "offcpu" },
	{ 0 },
};

static struct spelling spelling_at(UNUSED const void *table, size_t index)
{
	return spellings[index];
}

/* Each argument as NAME, NAME=VALUE, 'WORD', ?UNKNOWN or --, followed by a space. */
static void assert_reads(struct syntax syntax, const char *line, const char *expected)
{
	char copy[128], found[256] = "", *words[16], **end = words;
	struct argument argument;

	snprintf(copy, sizeof(copy), "%s", line);
	for (char *word = strtok(copy, " "); word; word = strtok(NULL, " "))
		*end++ = word;

	struct arguments arguments = { syntax, .next = words, .end = end };
	FILE *out = fmemopen(found, sizeof(found), "w");
	while (arguments_next(&arguments, &argument)) {
		if (argument.type == ARGUMENT_OPTION)
			fprintf(out, "%s%s%s ", (const char *)argument.row, argument.value ? "=" : "",
				argument.value ?: "");
		else if (argument.type == ARGUMENT_UNKNOWN_OPTION)
			fprintf(out, "?%s ", argument.name);
		else
			fprintf(out, argument.type == ARGUMENT_WORD ? "'%s' " : "%s ", argument.word);
	}
	fclose(out);
	assert_string_equal(found, expected);
}

TEST(each_spelling_reads_as_each_syntax_says)
{
	static const struct {
		const char *line, *careful, *free;
	} cases[] = {
		{ "--output a --output=b= -o c -od -vo e x - --",
		  "output=a output=b= output=c output=d verbose output=e 'x' '-' -- ", NULL },
		{ "--out a --outputs=b -vx -o", "?out 'a' ?outputs verbose ?vx output ", NULL },
		{ "-o --verbose -o -5 --output=", "output verbose output=-5 output= ", NULL },
		{ "-o -v", "output verbose ", "output=-v " },
		{ "-offcpu -o=a -5", "?offcpu output=a '-5' ", "output=ffcpu output==a ?5 " },
		{ "--no-verbose --no-output --no-verbose=1", "verbose=no ?no-output ?no-verbose ",
		  "?no-verbose ?no-output ?no-verbose " },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		assert_reads((struct syntax){ spelling_at, .has_negations = true }, cases[i].line, cases[i].careful);
		assert_reads((struct syntax){ spelling_at, .has_free_values = true }, cases[i].line,
			     cases[i].free ?: cases[i].careful);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_spelling_reads_as_each_syntax_says) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
