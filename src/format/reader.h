/* What every reader of a format is asked, and what it answers. */
#pragma once

#include "format/byte_stream.h"
#include "profile/condition.h"

/* What to take from a file that holds several sample types or events: the one named `sample_type` if that is not NULL,
 * else the one that measures `kind`, else the file's default. */
struct format_request {
	enum kind kind;
	const char *sample_type;
	/* What the caller will throw away, and a reader may so leave out: details of stacks, the samples' seconds, and
	 * the stacks of samples that do not meet the conditions. Their weights and labels are still there. */
	enum stack_detail detail;
	bool drop_time;
	const struct condition *where;
	size_t where_count;
};

/* Lines that could not be read. Blank lines do not count. */
struct skipped_lines {
	uint64_t count;
	uint64_t first_line;
};

/* Zeroed before a reader gets it. After a failure it holds no profile. */
struct format_result {
	struct profile *profile;
	bool folded;
	struct skipped_lines skipped;
	/* What the user should know of the reading, such as other events that were left out. It may be empty. */
	struct problem warning;
};
