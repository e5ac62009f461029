#include "ebprof/command.h"

extern const struct command convert_command;

/* In the order of the help. */
const struct command *const commands[] = {
	&convert_command,
	NULL,
};
