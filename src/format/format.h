/* Whole files in any format. Reading tells the format from the content, writing from the name. */
#pragma once

#include "format/folded.h"

/* Folded text, pprof, `perf script` text, speedscope or a .cpuprofile, plain or gzipped.
 * request may be NULL. The problem does not name the file. */
int format_read(FILE *stream, const struct format_request *request, struct format_result *ret, struct problem *problem);

struct format {
	const char *suffix;
	bool gzip;
	int (*write)(const struct profile *profile, struct sink *sink);
};

/* By the end of a name, such as ".folded", ".folded.gz" or ".pb.gz". NULL if it ends in none that is known. */
const struct format *format_find(const char *name);

/* Writes and flushes; the stream stays open. */
int format_write(const struct format *format, const struct profile *profile, FILE *stream);
