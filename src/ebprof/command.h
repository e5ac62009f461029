/* A subcommand is one file that defines a struct command, and one row in commands.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* Exit statuses. A command logs its own errors. */
enum {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_WRONG_CALL = 2,
};

struct command_option {
	const char *name;
	char letter;
	/* What the help calls its value; NULL for a flag. */
	const char *value;
	const char *help;
};

struct invocation;

struct command {
	const char *name;
	/* What follows the name, as in "INPUT... [-o FILE]". */
	const char *usage;
	const char *summary;
	/* Whole lines, each starting with two spaces. */
	const char *examples;
	/* Whole lines after the options; may be NULL. */
	const char *notes;
	/* Ends with a zeroed one; may be NULL. Declare -o as { "output", 'o', "FILE", ... }. */
	const struct command_option *options;
	/* It also takes --kind, --since, --where and the rest of selection.h. */
	bool selects;
	size_t min_arguments;
	/* 0 for any number. */
	size_t max_arguments;
	int (*run)(const struct invocation *invocation);
};

/* Ends with NULL. */
extern const struct command *const commands[];

struct given_option {
	const struct command_option *option;
	/* "" for a flag. */
	const char *value;
	/* How many arguments came before it. */
	size_t position;
};

/* A parsed command line. The strings are argv's. */
struct invocation {
	const struct command *command;
	ARRAY(const char *) arguments;
	ARRAY(struct given_option) options;
	/* Set if the command selects. */
	const struct selection *selection;
	bool wants_help;
};

/* argv[0] is the command's name. Logs what is wrong. Release it in any case. */
int invocation_parse(struct invocation *invocation, const struct command *command, int argc, char **argv);
void invocation_release_cleanup(struct invocation *invocation);

/* The last value given, by the option's long name. NULL if it was not given, so this tests flags too. */
const char *invocation_value(const struct invocation *invocation, const char *name);

/* These leave *value alone if the option was not given. They log a bad value and return -EINVAL. */
int invocation_count(const struct invocation *invocation, const char *name, uint64_t min, uint64_t max,
		     uint64_t *value);
int invocation_duration(const struct invocation *invocation, const char *name, uint64_t *value_ns);
/* "5" or "5%" gives 0.05. */
int invocation_percent(const struct invocation *invocation, const char *name, double max_percent, double *value);
