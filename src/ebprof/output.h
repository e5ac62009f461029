/* Where a command's result goes: standard output, or the file of -o, which appears whole or not at all.
 * Errors are logged here. */
#pragma once

#include <stdio.h>

#include "ebprof/command.h"

struct output {
	FILE *stream;
	const char *name;
	char *final_path;
	char *temporary_path;
};

/* The value of -o, or NULL for standard output. */
const char *output_path(const struct invocation *invocation);

/* Whether -o names a file with this ending, in any letter case. */
bool output_is(const struct invocation *invocation, const char *suffix);

/* Logs that the name of -o ends in none of `suffixes`, and returns STATUS_WRONG_CALL. */
int output_refuse_suffix(const struct invocation *invocation, const char *suffixes);

/* For text: whether there is no -o, or it names a .txt file or one without a suffix. */
bool output_is_text(const struct invocation *invocation);

/* Refuses to replace one of the command's arguments. `output` starts zeroed; release it in any case. */
int output_open(struct output *output, const struct invocation *invocation);

/* `err` is the result of writing. Puts the file in place if all went well, and returns the exit status. */
int output_finish(struct output *output, int err);

/* Removes an unfinished file. */
void output_release_cleanup(struct output *output);
