/* Folded text: one line for each stack, "root;...;leaf WEIGHT". */
#pragma once

#include "format/lines.h"
#include "format/reader.h"
#include "format/sink.h"
#include "profile/profile.h"

/* Sorted lines, equal ones merged, with root frames made from description.group_by. */
int folded_write(const struct profile *profile, struct sink *sink);

/* Lines with two counts, as difffolded.pl writes them. Weights are multiplied by their side's factor and rounded. */
int folded_write_pair(const struct profile *before, double before_factor, const struct profile *after,
		      double after_factor, struct sink *sink);

/* The result is flat, and of no known kind or unit. Most callers want format_read() in format/format.h. */
int folded_read(struct byte_stream *input, struct format_result *result, struct problem *problem);
