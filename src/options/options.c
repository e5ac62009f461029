/* The command line. */
#include "options/options.h"

#include <ctype.h>
#include <string.h>

#include "base/units.h"
#include "options/choices.h"
#include "options/config.h"

struct scanner {
	struct arguments arguments;
	struct choices *choices;
	const char *seconds;
	struct problem *problem;
};

static int refuse_unknown(const struct scanner *scanner, const struct argument *argument)
{
	const char *meant = option_suggest(argument->name);
	if (meant)
		return problem_set(scanner->problem, -EINVAL, "unknown option '%.64s'; did you mean --%s?",
				   argument->word, meant);
	return problem_set(scanner->problem, -EINVAL, "unknown option '%.64s'; ebprofd --help lists them",
			   argument->word);
}

static int scan_option(struct scanner *scanner, const struct argument *argument)
{
	const char *value = argument->value;

	if (argument->row == option_by_name("cpu") && value && isdigit((unsigned char)*value))
		return problem_set(scanner->problem, -EINVAL,
				   "--cpu is a kind and takes no number; for one CPU use -C %.16s", value);
	return choices_apply(scanner->choices, SOURCE_FLAG, argument->row, value, scanner->problem);
}

static int scan_seconds(struct scanner *scanner, const char *argument)
{
	const char *before = scanner->arguments.next[-2];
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
	return choices_apply(scanner->choices, SOURCE_FLAG, option_by_name("duration"), argument, scanner->problem);
}

static bool only_prints(const struct options *options)
{
	return options->action == OPTIONS_HELP || options->action == OPTIONS_VERSION;
}

static int scan(struct scanner *scanner)
{
	struct argument argument;
	int err = 0;

	while (!err && !only_prints(scanner->choices->options) && arguments_next(&scanner->arguments, &argument)) {
		if (argument.type == ARGUMENT_END_OF_OPTIONS)
			return choices_apply_command(scanner->choices, scanner->arguments.next, scanner->problem);
		if (argument.type == ARGUMENT_OPTION)
			err = scan_option(scanner, &argument);
		else if (argument.type == ARGUMENT_WORD)
			err = scan_seconds(scanner, argument.word);
		else
			err = refuse_unknown(scanner, &argument);
	}
	return err;
}

static int read_choices(struct options *options, int argc, char *const *argv, struct problem *problem)
{
	struct choices choices = { .options = options };
	struct scanner scanner = { .arguments = { option_syntax, .next = argv + 1, .end = argv + argc },
				   .choices = &choices,
				   .problem = problem };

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
