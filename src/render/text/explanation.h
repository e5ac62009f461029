/* An explanation as one screen of text, or as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/explanation.h"
#include "base/notes.h"

#define EXPLANATION_FINDINGS 5

struct explanation_options {
	/* Of findings; 0 for all. */
	size_t limit;
	/* Say why each wait counts as stalled or idle. */
	bool shows_evidence;
	/* What to give ebprof for the same samples, quoted for a shell. NULL if they were not kept. */
	const char *input;
	/* Further things that could not be seen. May be NULL. */
	const struct notes *notes;
};

int explanation_write(struct explanation *explanation, const struct explanation_options *options, FILE *stream);
int explanation_write_json(struct explanation *explanation, const struct explanation_options *options, FILE *stream);
