/* The command line. Not getopt_long: that keeps global state, which a reload would trip over, and accepts any prefix
 * of a flag, so a misspelling could pass and a new flag could break an old script. */
#include "options/options.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "options/choices.h"
#include "options/config.h"

#define NEGATION "no-"

struct scanner {
	char *const *next;
	char *const *end;
	struct choices *choices;
	const char *seconds;
	struct problem *problem;
};

static int refuse_unknown(const struct scanner *scanner, const char *argument, const char *name)
{
	const char *meant = option_suggest(name);
	if (meant)
		return problem_set(scanner->problem, -EINVAL, "unknown option '%.64s'; did you mean --%s?", argument,
				   meant);
	return problem_set(scanner->problem, -EINVAL, "unknown option '%.64s'; ebprofd --help lists them", argument);
}

static int apply_flag(struct scanner *scanner, const struct option_row *row, const char *value)
{
	/* A following flag is not a value: `-o $UNSET --gzip` must not make a directory called --gzip. */
	if (!value && row->value_name && scanner->next < scanner->end &&
	    (**scanner->next != '-' || isdigit((unsigned char)(*scanner->next)[1])))
		value = *scanner->next++;
	return choices_apply(scanner->choices, SOURCE_FLAG, row, value, scanner->problem);
}

static int scan_long(struct scanner *scanner, const char *argument)
{
	const char *start = argument + strlen("--"), *equals = strchrnul(start, '=');
	const char *value = *equals ? equals + 1 : NULL;
	CLEANUP(free) char *name = strndup(start, equals - start);
	if (!name)
		return -ENOMEM;

	if (value && strcmp(name, "cpu") == 0 && isdigit((unsigned char)*value))
		return problem_set(scanner->problem, -EINVAL,
				   "--cpu is a kind and takes no number; for one CPU use -C %.16s", value);

	const struct option_row *row = option_by_name(name);
	if (row)
		return apply_flag(scanner, row, value);

	row = !value && text_starts_with(name, NEGATION) ? option_by_name(name + strlen(NEGATION)) : NULL;
	if (row && !row->value_name)
		return apply_flag(scanner, row, "no");
	return refuse_unknown(scanner, argument, name);
}

static int scan_letters(struct scanner *scanner, const char *argument)
{
	/* Or -offcpu would write to a directory called ffcpu. */
	if (option_by_name(argument + 1))
		return refuse_unknown(scanner, argument, argument + 1);

	for (const char *letter = argument + 1; *letter; letter++) {
		const struct option_row *row = option_by_letter(*letter);
		if (!row)
			return refuse_unknown(scanner, argument, argument + 1);
		if (row->value_name)
			return apply_flag(scanner, row, letter[1] ? letter + 1 + (letter[1] == '=') : NULL);

		int err = apply_flag(scanner, row, NULL);
		if (err)
			return err;
	}
	return 0;
}

static int scan_seconds(struct scanner *scanner, const char *argument)
{
	const char *before = scanner->next[-2];
	uint64_t ns = 0;

	if (strcmp(before, "--alloc") == 0 && strcmp(argument, "live") == 0)
		return problem_set(scanner->problem, -EINVAL, "'live' stands alone; write --alloc=live");
	if (units_parse_duration(argument, &ns) == -EINVAL)
		return problem_set(scanner->problem, -EINVAL,
				   "'%.64s' is not a duration such as 30 or 5m; to run a command, put -- before it",
				   argument);
	if (scanner->seconds || (ns == 0 && strcmp(before, "--cpu") == 0))
		return problem_set(scanner->problem, -EINVAL,
				   "'%.64s' cannot be the duration%s; a process is -p PID, and one CPU is -C N",
				   argument, scanner->seconds ? ", which is already given" : "");

	scanner->seconds = argument;
	return apply_flag(scanner, option_by_name("duration"), argument);
}

static bool only_prints(const struct options *options)
{
	return options->action == OPTIONS_HELP || options->action == OPTIONS_VERSION;
}

static int scan(struct scanner *scanner)
{
	int err = 0;

	while (!err && scanner->next < scanner->end && !only_prints(scanner->choices->options)) {
		const char *argument = *scanner->next++;
		if (strcmp(argument, "--") == 0)
			return choices_apply_command(scanner->choices, scanner->next, scanner->problem);
		if (text_starts_with(argument, "--"))
			err = scan_long(scanner, argument);
		else if (argument[0] == '-' && argument[1] && !isdigit((unsigned char)argument[1]))
			err = scan_letters(scanner, argument);
		else
			err = scan_seconds(scanner, argument);
	}
	return err;
}

static int read_choices(struct options *options, int argc, char *const *argv, struct problem *problem)
{
	struct choices choices = { .options = options };
	struct scanner scanner = { .next = argv + 1, .end = argv + argc, .choices = &choices, .problem = problem };

	int err = scan(&scanner);
	if (err || only_prints(options))
		return err;
	if (options->config_path)
		err = config_read(options->config_path, choices_apply_entry, &choices, problem);
	return err ? err : choices_finish(&choices, problem);
}

int options_parse(int argc, char *const *argv, struct problem *problem, struct options **ret)
{
	CLEANUP(options_free) struct options *options = NULL;

	int err = options_new(&options);
	if (!err)
		err = read_choices(options, argc, argv, problem);
	if (err == -ENOMEM)
		return problem_set(problem, err, "cannot read the options: out of memory");
	if (err)
		return err;

	*ret = TAKE(options);
	return 0;
}
