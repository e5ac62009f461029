#pragma once

#include "ebprof/command.h"
#include "profile/profile.h"

/* As input_load_arguments(). */
typedef int convert_loader(const struct invocation *invocation, unsigned flags, struct profile **ret);

/* Writes what `load` gives in the format that -o picks, and returns the exit status. */
int convert_with(const struct invocation *invocation, convert_loader *load);
