#include <string.h>

#include "options/table.h"

#define HELP_COLUMN 31
#define PAGE_COLUMNS 100

static const char introduction[] =
	"ebprofd records where time goes, on and off the CPU, as whole named stacks.\n"
	"\n"
	"Examples:\n"
	"  ebprofd                             the whole host, into ./profiles, until stopped\n"
	"  ebprofd --offcpu -p 1234            why is this process waiting?\n"
	"  ebprofd -F 99 -f 30 > cpu.folded    30 seconds of CPU samples, as BCC's profile\n"
	"  ebprofd --offcpu -df -p 1234 10     10 seconds of waits, as BCC's offcputime\n"
	"  ebprofd --wall -f -- make -j8       a command and all of its children\n"
	"  ebprof flame profiles -o cpu.html   draw what was recorded\n"
	"\n"
	"Usage: ebprofd [KIND...] [TARGET] [OPTION...] [SECONDS] [-- COMMAND [ARG...]]\n";

static const char ending[] =
	"\nTIME is like 500ms, 30s, 5m or 7d; BYTES like 64K or 1G. --no-NAME turns a switch off.\n"
	"SIGINT and SIGTERM write the unfinished window and stop; SIGUSR1 cuts a window.\n"
	"Exit status: 0 done, 1 could not do it, 2 wrong call; with a COMMAND, its own.\n";

static const char *const section_titles[SECTION_COUNT] = {
	[SECTION_KINDS] = "Kinds, which add up (with none: --cpu --offcpu; with -f, --cpu)",
	[SECTION_TARGETS] = "Targets (with none of these and no COMMAND: the whole host)",
	[SECTION_SAMPLING] = "Sampling",
	[SECTION_OUTPUT] = "Output",
	[SECTION_STACKS] = "Stacks and names",
	[SECTION_TUNING] = "Budgets and tuning",
	[SECTION_OTHER] = "Other",
};

static void print_row(FILE *out, const struct option_row *row)
{
	int column = fprintf(out, "  %s", *row->letters ? "" : "    ");
	for (const char *letter = row->letters; *letter; letter++)
		column += fprintf(out, "-%c, ", *letter);
	column += fprintf(out, "--%s", row->name);
	if (row->value_name)
		column += fprintf(out, " %s", row->value_name);

	for (const char *word = row->help; *word; word += strspn(word, " ")) {
		int length = (int)strcspn(word, " ");
		if (column + length >= PAGE_COLUMNS) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", MAX(1, HELP_COLUMN - column), "", length, word);
		word += length;
	}
	fputc('\n', out);
}

void options_print_help(FILE *out)
{
	fputs(introduction, out);
	for (enum option_section section = 0; section < SECTION_COUNT; section++) {
		fprintf(out, "\n%s:\n", section_titles[section]);
		for (size_t i = 0; i < option_row_count; i++)
			if (option_rows[i].section == section)
				print_row(out, &option_rows[i]);
	}
	fputs(ending, out);
}

void options_print_version(FILE *out)
{
	fputs("ebprofd " EBPROFD_VERSION "\n", out);
}
