#include <inttypes.h>
#include <string.h>

#include "format/count.h"
#include "format/folded.h"
#include "format/stack_parser.h"

/* Far more than any banner, so a file that has only had other lines by then is something else. */
#define MAX_BANNER_LINES 10000
/* A few stray lines prove nothing about a small file. */
#define MIN_STRAY_LINES_TO_REFUSE 10
#define MIN_SPACES_IN_SENTENCE 3

struct parser {
	struct profile *profile;
	struct line_reader lines;
	uint64_t stack_lines;
	uint64_t two_count_lines;
	/* Skipped lines below the first stack, comments apart. */
	uint64_t stray_lines;
	struct skipped_lines skipped;
	struct stack_parser stacks;
};

static void parser_release_cleanup(struct parser *parser)
{
	profile_free(parser->profile);
	stack_parser_release(&parser->stacks);
}

/* Takes the last word off the line if it is a number. */
static int take_count(struct span *line, struct count *ret)
{
	const char *word = line->end;

	while (word > line->start && !span_is_space(word[-1]) && word[-1] != ';')
		word--;
	if (word > line->start && word[-1] == ';')
		return -EINVAL;
	int err = count_parse(word, line->end - word, ret);
	if (!err)
		*line = span_trim((struct span){ line->start, word });
	return err;
}

/* Above the first stack, a sentence or a "Key: value" line is taken for a banner. */
static bool is_prose(struct span line)
{
	size_t spaces = 0;

	for (const char *next = line.start; next < line.end; next++) {
		if (*next == ';' || *next == '(' || *next == '<' || *next == '[')
			return false;
		spaces += *next == ' ' && next[-1] != ' ';
	}
	return memmem(line.start, span_length(line), ": ", 2) ||
	       (*line.start >= 'A' && *line.start <= 'Z' && spaces >= MIN_SPACES_IN_SENTENCE);
}

/* Comments and tools' banners can end in a number too: "Samples: 500 Errors: 0". */
static bool is_known_remark(struct span line)
{
	static const char *const openings[] = { "#",          "// ",      "Sampling ", "Tracing ",  "Profiling ",
						"Attaching ", "py-spy> ", "WARNING: ", "Warning: ", "warning: " };

	if (span_starts_with(line, "# ") || span_starts_with(line, "ebprofd: ") || span_starts_with(line, "ebprof: "))
		return true;
	for (size_t i = 0; i < LENGTH(openings); i++)
		if (*line.start == *openings[i] && span_starts_with(line, openings[i]))
			return !memchr(line.start, ';', span_length(line));
	return false;
}

/* Weights keep as many decimals as the counts have had, for as long as the total has room for them. */
static int make_weight(struct profile *profile, struct count count, uint64_t *ret)
{
	struct description *description = profile_edit_description(profile);
	struct count total = { profile_total(profile), description->decimals };
	uint32_t decimals = MAX(count.decimals, total.decimals);

	while (decimals && count_scale(total, decimals) + count_scale(count, decimals) > INT64_MAX)
		decimals--;
	if (count_scale(count, decimals) > UINT64_MAX)
		return -EOVERFLOW;
	*ret = count_scale(count, decimals);
	if (decimals == total.decimals)
		return 0;

	long double before = description_weight_per_unit(description);
	description->decimals = decimals;
	return profile_scale(profile, description_weight_per_unit(description) / before);
}

static int add_stack_line(struct parser *parser, struct span stack, struct count count)
{
	struct span without_second_count = stack;
	struct count second_count;
	struct sample sample = { 0 };

	if (parser->two_count_lines == parser->stack_lines++ && !take_count(&without_second_count, &second_count) &&
	    span_length(without_second_count))
		parser->two_count_lines++;

	int err = make_weight(parser->profile, count, &sample.weight);
	if (err || !sample.weight)
		return err;
	err = stack_parser_add(&parser->stacks, parser->profile, stack.start, span_length(stack), &sample.stack);
	return err ? err : profile_add_sample(parser->profile, &sample);
}

static int parse_line(struct parser *parser, struct span whole)
{
	struct count count;

	struct span line = span_trim(whole), stack = line;
	if (!span_length(line))
		return 0;

	bool remark = is_known_remark(line) || (!parser->stack_lines && is_prose(line));
	int err = remark ? -EINVAL : take_count(&stack, &count);
	/* py-spy writes a sample without frames as a space and its count. */
	if (!err && (span_length(stack) || line.start == whole.start + 1))
		return add_stack_line(parser, stack, count);
	if (err == -EOVERFLOW)
		return err;

	if (!parser->skipped.count++)
		parser->skipped.first_line = parser->lines.number;
	parser->stray_lines += parser->stack_lines && !remark;
	return 0;
}

static int refuse_other_text(const struct parser *parser, struct problem *problem)
{
	return problem_set(
		problem, -EBADMSG,
		"is in no format that ebprof reads: line %" PRIu64
		" and %s do not read \"frame;frame COUNT\"; fold it first (BCC's -f, a stackcollapse script)",
		parser->skipped.first_line, parser->stack_lines ? "most others" : "all that follow");
}

static int explain_line(const struct parser *parser, int err, struct problem *problem)
{
	if (err == -E2BIG)
		return problem_set(problem, err, "line %" PRIu64 " is deeper than the limit of %d frames",
				   parser->lines.number, INPUT_MAX_DEPTH);
	if (err == -EOVERFLOW)
		return problem_set(problem, err,
				   "line %" PRIu64 " takes the total past the limit of 2^64; scale the counts down",
				   parser->lines.number);
	return err;
}

static int parse_lines(struct parser *parser, struct problem *problem)
{
	struct span line;
	int result;

	while ((result = line_reader_next(&parser->lines, &line, problem)) > 0) {
		int err = parse_line(parser, line);
		if (err)
			return explain_line(parser, err, problem);
		if (parser->skipped.count >
		    (parser->stack_lines ? MAX(parser->stack_lines, LINES_MAX_USELESS) : MAX_BANNER_LINES))
			return refuse_other_text(parser, problem);
	}
	return result;
}

int folded_read(struct byte_stream *input, struct format_result *result, struct problem *problem)
{
	CLEANUP(parser_release) struct parser parser = { .lines.input = input };

	int err = profile_new(NULL, &parser.profile);
	if (!err)
		err = parse_lines(&parser, problem);
	if (err)
		return err;

	if ((parser.skipped.count && !parser.stack_lines) ||
	    (parser.stray_lines > parser.stack_lines && parser.stray_lines >= MIN_STRAY_LINES_TO_REFUSE))
		return refuse_other_text(&parser, problem);
	if (parser.stack_lines && parser.two_count_lines == parser.stack_lines)
		return problem_set(
			problem, -EBADMSG,
			"has two counts on every line, so it is a difference and not a profile; give the two profiles to `ebprof diff`");

	profile_compact(parser.profile);
	result->profile = TAKE(parser.profile);
	result->folded = true;
	result->skipped = parser.skipped;
	return 0;
}
