/* What the pprof writer and reader agree on beyond the format itself. */
#pragma once

#include "profile/description.h"

/* Numeric labels that hold a sample's time. */
#define PPROF_SECOND_LABEL "second"
#define PPROF_SPAN_LABEL "span"

/* The parts of a description that pprof has no field for go into comments, "#ebprofd.KEY=VALUE".
 * pprof's own reports leave out comments that start with '#'. */
#define PPROF_COMMENT_PREFIX "#ebprofd."

struct pprof_comment {
	char text[2 * DESCRIPTION_TEXT_SIZE];
};

/* False once index is past the last. The text is empty where there is nothing to say. */
bool pprof_comment_make(const struct description *description, size_t index, struct pprof_comment *ret);

/* False if it is not one of ours. */
bool pprof_comment_apply(const char *comment, struct description *description);
