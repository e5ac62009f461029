/* A run of the daemon, from its options to its exit status. */
#pragma once

#include "options/options.h"

enum {
	EXIT_WRONG_CALL = 2,
};

/* Takes the options. argv is kept, for reloads. */
int session_run(struct options *options, int argc, char *const *argv);
