#include "format/lines.h"

#include <errno.h>
#include <inttypes.h>

#include "base/encoding.h"

#define SNIFF_BYTES (64 * KIB)
#define MAX_BLANK_LINES_PER_OTHER 16

static int find_line_end(struct line_reader *reader, struct problem *problem)
{
	struct byte_view view;

	int err = byte_stream_peek(reader->input, SNIFF_BYTES, &view, problem);
	if (err)
		return err;
	/* A CR that is the last byte seen may be the first half of a CRLF. */
	bool only_cr =
		!memchr(view.bytes, '\n', view.size) && memchr(view.bytes, '\r', MIN(view.size, SNIFF_BYTES - 1));
	reader->line_end = only_cr ? '\r' : '\n';
	return 0;
}

static int take_line(struct line_reader *reader, struct span *ret, struct problem *problem)
{
	for (size_t searched = 0;;) {
		struct byte_view view;
		int err = byte_stream_peek(reader->input, searched + 1, &view, problem);
		if (err || !view.size)
			return err;

		const char *end = memchr(view.bytes + searched, reader->line_end, view.size - searched);
		size_t length = end ? (size_t)(end - view.bytes) : view.size;
		if (length > LINES_MAX_BYTES)
			return problem_set(problem, -E2BIG, "line %" PRIu64 " is longer than the limit of %s",
					   reader->number + 1, units_size(LINES_MAX_BYTES).text);
		if (end || view.size == searched) {
			byte_stream_consume(reader->input, length + !!end);
			*ret = (struct span){ view.bytes, view.bytes + length };
			return 1;
		}
		searched = view.size;
	}
}

int line_reader_next(struct line_reader *reader, struct span *ret, struct problem *problem)
{
	struct span line = { 0 };

	int result = reader->line_end ? 0 : find_line_end(reader, problem);
	if (!result)
		result = take_line(reader, &line, problem);
	if (result <= 0)
		return result;

	reader->number++;
	/* On any line, since files are joined with cat. */
	if (span_starts_with(line, ENCODING_UTF8_MARK))
		line.start += strlen(ENCODING_UTF8_MARK);
	while (line.start < line.end && span_is_space(line.end[-1]))
		line.end--;

	reader->blank_lines += !span_length(line);
	if (reader->blank_lines > LINES_MAX_USELESS &&
	    reader->blank_lines / MAX_BLANK_LINES_PER_OTHER > reader->number - reader->blank_lines)
		return problem_set(problem, -E2BIG, "has little but blank lines, and more than the limit of %d of them",
				   LINES_MAX_USELESS);
	*ret = line;
	return 1;
}
