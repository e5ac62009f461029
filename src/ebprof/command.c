#include "ebprof/command.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "ebprof/selection.h"

void invocation_release_cleanup(struct invocation *invocation)
{
	free(invocation->arguments.items);
	free(invocation->options.items);
}

static size_t count_options(const struct command_option *options)
{
	size_t count = 0;

	while (options && options[count].name)
		count++;
	return count;
}

/* The command's own options, and then those that select. */
static struct spelling spelling_at(const void *table, size_t index)
{
	const struct command *command = table;
	size_t own = count_options(command->options);

	if (index >= own + count_options(command->selects ? selection_options : NULL))
		return (struct spelling){ 0 };

	const struct command_option *option = index < own ? &command->options[index] : &selection_options[index - own];
	return (struct spelling){ option->name, &option->letter, 1, option->value, option };
}

static int refuse_unknown(const struct command *command, const struct syntax *syntax, const struct argument *argument)
{
	const char *meant = syntax_suggest(syntax, argument->name);

	if (meant)
		log_error("%s has no option %s; did you mean --%s?", command->name, argument->word, meant);
	else
		log_error("%s has no option %s; see `ebprof %s --help`", command->name, argument->word, command->name);
	return -EINVAL;
}

static int add_option(struct invocation *invocation, const struct command_option *option, const char *value)
{
	if (!option->value && value) {
		log_error("--%s takes no value", option->name);
		return -EINVAL;
	}
	if (option->value && !value) {
		log_error("--%s needs a value: --%s %s", option->name, option->name, option->value);
		return -EINVAL;
	}
	return ARRAY_PUSH(invocation->options,
			  (struct given_option){ option, value ?: "", invocation->arguments.count });
}

static int add_remaining_words(struct invocation *invocation, struct arguments *arguments)
{
	for (; arguments->next < arguments->end; arguments->next++)
		if (ARRAY_PUSH(invocation->arguments, *arguments->next))
			return -ENOMEM;
	return 0;
}

static int check_argument_count(const struct invocation *invocation)
{
	const struct command *command = invocation->command;
	size_t count = invocation->arguments.count;

	if (count >= command->min_arguments && (!command->max_arguments || count <= command->max_arguments))
		return 0;
	log_error("too %s arguments; usage: ebprof %s %s", count < command->min_arguments ? "few" : "many",
		  command->name, command->usage);
	return -EINVAL;
}

int invocation_parse(struct invocation *invocation, const struct command *command, int argc, char **argv)
{
	struct arguments arguments = { { spelling_at, command, .has_free_values = true },
				       .next = argv + 1,
				       .end = argv + argc };
	struct argument argument;
	int err = 0;

	invocation->command = command;
	while (!err && !invocation->wants_help && arguments_next(&arguments, &argument)) {
		if (strcmp(argument.word, "--help") == 0 || strcmp(argument.word, "-h") == 0)
			invocation->wants_help = true;
		else if (argument.type == ARGUMENT_OPTION)
			err = add_option(invocation, argument.row, argument.value);
		else if (argument.type == ARGUMENT_WORD)
			err = ARRAY_PUSH(invocation->arguments, argument.word);
		else if (argument.type == ARGUMENT_END_OF_OPTIONS)
			err = add_remaining_words(invocation, &arguments);
		else
			err = refuse_unknown(command, &arguments.syntax, &argument);
	}
	if (err == -ENOMEM)
		log_error("out of memory");
	return err || invocation->wants_help ? err : check_argument_count(invocation);
}

const char *invocation_value(const struct invocation *invocation, const char *name)
{
	const char *value = NULL;

	ARRAY_FOREACH(given, invocation->options)
		if (strcmp(given->option->name, name) == 0)
			value = given->value;
	return value;
}

int invocation_count(const struct invocation *invocation, const char *name, uint64_t min, uint64_t max, uint64_t *value)
{
	const char *text = invocation_value(invocation, name);
	uint64_t count = 0;

	if (!text)
		return 0;
	if (units_parse_count(text, &count) || count < min || count > max) {
		log_error("--%s %s: give a whole number from %" PRIu64 " to %" PRIu64, name, text, min, max);
		return -EINVAL;
	}
	*value = count;
	return 0;
}

int invocation_duration(const struct invocation *invocation, const char *name, uint64_t *value_ns)
{
	const char *text = invocation_value(invocation, name);

	if (!text || !units_parse_duration(text, value_ns))
		return 0;
	log_error("--%s %s: give a duration such as 30s, 5m or 1h", name, text);
	return -EINVAL;
}

int invocation_percent(const struct invocation *invocation, const char *name, double max_percent, double *value)
{
	const char *text = invocation_value(invocation, name);
	char *end = NULL;

	if (!text)
		return 0;
	double percent = strtod(text, &end);
	if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= max_percent)) {
		log_error("--%s %s: give a percentage from 0 to %g, such as 2.5", name, text, max_percent);
		return -EINVAL;
	}
	*value = percent / 100;
	return 0;
}
