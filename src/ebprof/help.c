#include "ebprof/help.h"

#include <stdio.h>

#include "ebprof/selection.h"

#define OPTION_COLUMN_WIDTH 26

#define INPUT_NOTE                                                                                                     \
	"An INPUT is folded text, pprof, a directory that ebprofd wrote, or - for standard input.\n"                   \
	"The format is told from the content, gzip included. Several are summed.\n"

static void print_options(const char *heading, const struct command_option *options)
{
	if (options)
		printf("\n%s:\n", heading);
	for (const struct command_option *option = options; option && option->name; option++) {
		int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
		width += printf("--%s %s", option->name, option->value ? option->value : "");
		printf("%*s %s\n", MAX(OPTION_COLUMN_WIDTH - width, 0), "", option->help);
	}
}

void help_print_overview(void)
{
	printf("ebprof draws, compares and checks profiles: ebprofd's, or anyone's folded stacks or pprof.\n"
	       "\n"
	       "Examples:\n"
	       "  ebprof flame profiles -o cpu.html              # a flame graph of all that was recorded\n"
	       "  ebprof tree profiles --kind offcpu --since 10m # what waited in the last ten minutes\n"
	       "  ebprof timeline profiles                       # when was the spike?\n"
	       "  ebprof diff before.folded after.folded         # what got slower?\n"
	       "  ebprof check --base old/*.folded --new new/*.folded\n"
	       "\n"
	       "Usage: ebprof COMMAND [ARGUMENT...] [OPTION...]\n"
	       "\n"
	       "Commands:\n");
	for (const struct command *const *command = commands; *command; command++)
		printf("  %-10s %s\n", (*command)->name, (*command)->summary);
	print_options("Choosing samples", selection_options);
	printf("\n" INPUT_NOTE "`ebprof COMMAND --help` has more; `ebprof --version` prints the version.\n");
}

void help_print_command(const struct command *command)
{
	printf("ebprof %s: %s\n\nExamples:\n%s\nUsage: ebprof %s %s\n", command->name, command->summary,
	       command->examples, command->name, command->usage);
	print_options("Options", command->options);
	if (command->selects) {
		print_options("Choosing samples", selection_options);
		printf("\n" INPUT_NOTE);
	}
	if (command->notes)
		printf("\n%s", command->notes);
}
