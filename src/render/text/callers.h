/* For each function that matches: who calls it, and whom it calls. */
#pragma once

#include <regex.h>
#include <stdio.h>

#include "profile/profile.h"

struct callers_options {
	const regex_t *pattern;
	/* A function of exactly this name matches too, so that "operator()" needs no escapes. May be NULL. */
	const char *name;
	/* Of functions, and of the callers and the callees of each. 0 for all. */
	size_t limit;
};

/* The profile must be flat. -ESRCH, with nothing written, if no function matches. */
int callers_write(const struct profile *profile, const struct callers_options *options, FILE *stream);
