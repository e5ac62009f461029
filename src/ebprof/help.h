/* What --help prints, made from the table of commands. */
#pragma once

#include "ebprof/command.h"

void help_print_overview(void);
void help_print_command(const struct command *command);
