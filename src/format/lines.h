/* Splits text into lines, whichever of LF, CRLF and CR ends them. Start one as { .input = input }. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "format/byte_stream.h"

#define LINES_MAX_BYTES (16 * MIB)
/* Of lines that say nothing, a file may have this many even if they are most of it. */
#define LINES_MAX_USELESS 1000000

struct span {
	const char *start;
	const char *end;
};

struct line_reader {
	struct byte_stream *input;
	/* Of the line that was returned last, from 1. */
	uint64_t number;
	uint64_t blank_lines;
	char line_end;
};

/* Returns 1 and the next line, 0 at the end, or an error. The line has no byte-order mark and no spaces at its end,
 * and is valid until the next call. */
int line_reader_next(struct line_reader *reader, struct span *ret, struct problem *problem);

static inline size_t span_length(struct span span)
{
	return span.end - span.start;
}

/* Old DOS editors end a file with 0x1a. */
static inline bool span_is_space(char character)
{
	return character == ' ' || character == '\t' || character == '\r' || character == '\f' || character == '\x1a';
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
	return span_length(span) >= strlen(prefix) && memcmp(span.start, prefix, strlen(prefix)) == 0;
}

static inline struct span span_trim(struct span span)
{
	while (span.start < span.end && span_is_space(span.end[-1]))
		span.end--;
	while (span.start < span.end && span_is_space(*span.start))
		span.start++;
	return span;
}
