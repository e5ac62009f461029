#include "ebprof/command.h"

extern const struct command convert_command;
extern const struct command flame_command;
extern const struct command push_command;
extern const struct command serve_command;

/* In the order of the help. */
const struct command *const commands[] = {
	&flame_command,
	&convert_command,
	&serve_command,
	&push_command,
	NULL,
};
