/* The text that `perf script` prints. A sample weighs its period, or 1 where none is printed. */
#pragma once

#include "format/reader.h"

/* `perf script --header` can put this much before the first sample. */
#define PERF_SCRIPT_SNIFF_BYTES (128 * KIB)

bool perf_script_recognize(struct byte_view head);

/* Of several events it takes the first, or the one that request->sample_type names, and warns of the others. */
int perf_script_read(struct byte_stream *input, const struct format_request *request, struct format_result *result,
		     struct problem *problem);
