#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "cli/suggest.h"
#include "ebprof/command.h"
#include "ebprof/help.h"
#include "ebprof/selection.h"
#include "helper/keeper.h"

static const struct command *find_command(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp((*command)->name, name) == 0)
			return *command;
		suggestion_offer(&suggestion, (*command)->name);
	}
	if (suggestion.best)
		log_error("there is no command \"%s\"; did you mean %s?", name, suggestion.best);
	else
		log_error("there is no command \"%s\"; the command comes first, see `ebprof --help`", name);
	return NULL;
}

static int run_command(const struct command *command, int argc, char **argv)
{
	CLEANUP(invocation_release) struct invocation invocation = { 0 };
	CLEANUP(selection_release) struct selection selection = { 0 };

	if (invocation_parse(&invocation, command, argc, argv))
		return STATUS_WRONG_CALL;
	if (invocation.wants_help) {
		help_print_command(command);
		return STATUS_DONE;
	}
	if (command->selects) {
		int err = selection_parse(&selection, &invocation);
		if (err)
			return err == -EINVAL ? STATUS_WRONG_CALL : STATUS_FAILED;
		invocation.selection = &selection;
	}
	return command->run(&invocation);
}

static bool asks_for_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

int main(int argc, char **argv)
{
	helper_run_if_asked(argc, argv);

	/* A full quota is then an error to report, with the temporary file removed. */
	signal(SIGXFSZ, SIG_IGN);

	if (argc < 2 || (argc == 2 && asks_for_help(argv[1]))) {
		help_print_overview();
		return argc < 2 ? STATUS_WRONG_CALL : STATUS_DONE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		printf("ebprof %s\n", EBPROFD_VERSION);
		return STATUS_DONE;
	}

	const struct command *command = find_command(argv[asks_for_help(argv[1]) ? 2 : 1]);
	if (!command)
		return STATUS_WRONG_CALL;
	if (!asks_for_help(argv[1]))
		return run_command(command, argc - 1, argv + 1);
	help_print_command(command);
	return STATUS_DONE;
}
