#include "ebprof/command.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/suggest.h"
#include "ebprof/selection.h"

#define MAX_OPTION_NAME 64

void invocation_release_cleanup(struct invocation *invocation)
{
	free(invocation->arguments.items);
	free(invocation->options.items);
}

/* `word` is "--name", "--name=value", "-l" or "-lvalue". */
static const struct command_option *find_option(const struct command *command, const char *word,
						const char **ret_attached)
{
	const struct command_option *lists[] = { command->options, command->selects ? selection_options : NULL };
	bool is_long = word[1] == '-';
	size_t length = is_long ? strcspn(word + 2, "=") : 0;
	char name[MAX_OPTION_NAME];
	struct suggestion suggestion = { .typed = name };

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 1 + is_long, "="), word + 1 + is_long);
	for (size_t i = 0; i < LENGTH(lists); i++) {
		for (const struct command_option *option = lists[i]; option && option->name; option++) {
			if (is_long ? strcmp(option->name, name) == 0 : option->letter == word[1]) {
				*ret_attached = word[2 + length] ? word + 2 + length + is_long : NULL;
				return option;
			}
			suggestion_offer(&suggestion, option->name);
		}
	}
	if (suggestion.best)
		log_error("%s has no option %s; did you mean --%s?", command->name, word, suggestion.best);
	else
		log_error("%s has no option %s; see `ebprof %s --help`", command->name, word, command->name);
	return NULL;
}

/* Returns how many further words it took. */
static int parse_option(struct invocation *invocation, const char *word, const char *next_word)
{
	const char *attached = NULL;
	const struct command_option *option = find_option(invocation->command, word, &attached);

	if (!option)
		return -EINVAL;
	if (!option->value && attached) {
		log_error("--%s takes no value", option->name);
		return -EINVAL;
	}
	if (option->value && !attached && (!next_word || text_starts_with(next_word, "--"))) {
		log_error("--%s needs a value: --%s %s", option->name, option->name, option->value);
		return -EINVAL;
	}

	const char *value = !option->value ? "" : attached ? attached : next_word;
	if (ARRAY_PUSH(invocation->options, (struct given_option){ option, value, invocation->arguments.count }))
		return -ENOMEM;
	return option->value && !attached;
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
	bool options_ended = false;

	invocation->command = command;
	for (int i = 1; i < argc && !invocation->wants_help; i++) {
		const char *word = argv[i];
		int result = 0;
		if (options_ended || word[0] != '-' || !word[1])
			result = ARRAY_PUSH(invocation->arguments, word);
		else if (strcmp(word, "--") == 0)
			options_ended = true;
		else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
			invocation->wants_help = true;
		else
			result = parse_option(invocation, word, i + 1 < argc ? argv[i + 1] : NULL);
		if (result == -ENOMEM)
			log_error("out of memory");
		if (result < 0)
			return result;
		i += result;
	}
	return invocation->wants_help ? 0 : check_argument_count(invocation);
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
