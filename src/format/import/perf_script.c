#include "format/import/perf_script.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/import/perf_line.h"
#include "profile/rescale.h"

/* perf's warnings come first where its standard error was saved too. */
#define MAX_LINES_BEFORE_SAMPLE 10
#define EVENT_MODIFIERS "ukhpPGHSDIWeb"

struct text {
	char text[DESCRIPTION_TEXT_SIZE];
};

enum place {
	BETWEEN_SAMPLES,
	IN_SAMPLE,
	IN_UNWANTED_SAMPLE,
};

struct parser {
	struct line_reader lines;
	struct profile *profile;
	struct skipped_lines skipped;
	const char *wanted_event;
	/* The event that is read, and the first of those that are not. */
	struct text event;
	struct text other_event;
	uint64_t samples;
	uint64_t other_samples;
	/* 0 if the samples have none. */
	uint64_t first_period;
	bool periods_differ;
	uint64_t first_ns;
	uint64_t last_ns;

	/* The sample being read, leaf first. A frame from its heading counts only if no stack follows. */
	enum place place;
	struct sample sample;
	ARRAY(uint32_t) frames;
	bool frames_are_from_heading;
	perf_name name;
};

static void parser_release_cleanup(struct parser *parser)
{
	profile_free(parser->profile);
	free(parser->frames.items);
	free(parser->name.items);
}

static struct text text_of(struct span span)
{
	struct text copy = { "" };
	memcpy(copy.text, span.start, MIN(span_length(span), sizeof(copy.text) - 1));
	return copy;
}

bool perf_script_recognize(struct byte_view head)
{
	struct span rest = { head.bytes, head.bytes + head.size };
	bool follows_heading = false;

	for (int judged = 0; span_length(rest) && judged < MAX_LINES_BEFORE_SAMPLE;) {
		struct span whole = { rest.start, rest.start };
		while (whole.end < rest.end && *whole.end != '\n' && *whole.end != '\r')
			whole.end++;
		rest.start = whole.end + (whole.end < rest.end);
		struct span line = span_trim(whole);
		if (!span_length(line) || *line.start == '#')
			continue;

		struct perf_heading heading;
		struct perf_frame frame;
		/* "app 12" is a line of folded text too, so such a heading needs a frame after it. */
		if (follows_heading && perf_parse_frame(line, &frame) && span_length(frame.module))
			return true;
		follows_heading = perf_parse_heading(line, &heading);
		if (memchr(line.start, ';', span_length(follows_heading ? heading.command : line)))
			return false;
		if (follows_heading && heading.has_time && span_length(heading.event))
			return true;
		judged++;
	}
	return false;
}

static int push_function(struct parser *parser, const char *name, enum frame_type type)
{
	uint32_t id = 0;
	size_t length = 0;

	if (parser->frames.count == INPUT_MAX_DEPTH)
		return -E2BIG;
	/* Some perf maps mark their names themselves, as in "get_[i]". */
	frame_classify(name, strlen(name), &length);
	int err = name[length] ? profile_add_folded_frame(parser->profile, name, strlen(name), &id)
			       : profile_add_frame(parser->profile, &(struct frame){ .name = name, .type = type }, &id);
	return err ? err : ARRAY_PUSH(parser->frames, id);
}

static int push_frame(struct parser *parser, const struct perf_frame *frame)
{
	enum frame_type type = perf_frame_type(frame);

	int err = perf_frame_name(frame, &parser->name);
	if (err)
		return err;
	char *name = parser->name.items;
	for (size_t at = type == FRAME_JIT ? strlen(name) : 0; at > 1 && !err; at--) {
		if (name[at - 2] == '-' && name[at - 1] == '>') {
			name[at - 2] = '\0';
			err = push_function(parser, name + at, FRAME_INLINED);
		}
	}
	return err ? err : push_function(parser, name, type);
}

static int end_sample(struct parser *parser)
{
	uint32_t *frames = parser->frames.items;
	size_t depth = parser->frames.count;
	bool is_wanted = parser->place == IN_SAMPLE;

	parser->place = BETWEEN_SAMPLES;
	parser->frames.count = 0;
	if (!is_wanted)
		return 0;
	for (size_t i = 0; i < depth / 2; i++) {
		uint32_t leafward = frames[i];
		frames[i] = frames[depth - 1 - i];
		frames[depth - 1 - i] = leafward;
	}
	int err = profile_add_stack(parser->profile, frames, depth, &parser->sample.stack);
	return err ? err : profile_add_sample(parser->profile, &parser->sample);
}

/* "cycles:uP" is "cycles", but "sched:sched_switch" stays whole. */
static struct text without_modifiers(struct text event)
{
	char *colon = strrchr(event.text, ':');
	if (colon && !colon[1 + strspn(colon + 1, EVENT_MODIFIERS)])
		*colon = '\0';
	return event;
}

static bool choose_event(struct parser *parser, struct text event)
{
	const char *wanted = parser->wanted_event;

	if (!parser->samples &&
	    (!wanted || strcmp(wanted, event.text) == 0 || strcmp(wanted, without_modifiers(event).text) == 0))
		parser->event = event;
	else if (!parser->samples || strcmp(parser->event.text, event.text) != 0) {
		if (!parser->other_samples++)
			parser->other_event = event;
		return false;
	}
	return true;
}

static int begin_sample(struct parser *parser, const struct perf_heading *heading)
{
	struct text command = text_of(heading->command), pid = text_of(heading->pid), tid = text_of(heading->tid);
	const struct label labels[] = {
		{ "process", command.text }, { "thread", command.text }, { "pid", pid.text }, { "tid", tid.text }
	};
	struct perf_frame frame;

	int err = end_sample(parser);
	parser->place = IN_UNWANTED_SAMPLE;
	/* Records of forks and mappings, as --show-task-events prints them, are no samples. */
	if (err || span_starts_with((struct span){ heading->event.start, heading->rest.end }, "PERF_RECORD_") ||
	    !choose_event(parser, text_of(heading->event)))
		return err;

	if (!parser->samples++) {
		parser->first_period = heading->period;
		parser->first_ns = heading->time_ns;
	}
	parser->periods_differ |= heading->period != parser->first_period;
	parser->first_ns = MIN(parser->first_ns, heading->time_ns);
	parser->last_ns = MAX(parser->last_ns, heading->time_ns);
	parser->place = IN_SAMPLE;
	parser->sample = (struct sample){ .weight = MAX(heading->period, 1) };
	parser->frames_are_from_heading = true;
	if (perf_parse_frame(heading->rest, &frame) && span_length(frame.module))
		err = push_frame(parser, &frame);
	return err ? err : profile_add_labels(parser->profile, labels, LENGTH(labels), &parser->sample.labels);
}

static int parse_line(struct parser *parser, struct span whole)
{
	struct span line = span_trim(whole);
	struct perf_heading heading;
	struct perf_frame frame;

	if (!span_length(line))
		return end_sample(parser);
	if (*line.start == '#')
		return 0;

	/* A command such as "dd" or "cc1" reads as an address too, so within a sample a heading must be a clear one. */
	bool is_frame = parser->place != BETWEEN_SAMPLES && perf_parse_frame(line, &frame);
	if (!(is_frame && *whole.start == '\t') && perf_parse_heading(line, &heading) &&
	    (!is_frame || heading.has_time || span_length(heading.event)))
		return begin_sample(parser, &heading);
	if (!is_frame) {
		if (!parser->skipped.count++)
			parser->skipped.first_line = parser->lines.number;
		return parser->skipped.count > MAX(parser->lines.number / 2, LINES_MAX_USELESS) ? -EBADMSG : 0;
	}
	if (parser->frames_are_from_heading)
		parser->frames.count = 0;
	parser->frames_are_from_heading = false;
	return parser->place == IN_SAMPLE ? push_frame(parser, &frame) : 0;
}

static int explain_line(const struct parser *parser, int err, struct problem *problem)
{
	if (err == -E2BIG)
		return problem_set(problem, err, "line %" PRIu64 " is deeper than the limit of %d frames",
				   parser->lines.number, INPUT_MAX_DEPTH);
	if (err == -EOVERFLOW)
		return problem_set(problem, err, "line %" PRIu64 " takes the sum of the periods past the limit of 2^64",
				   parser->lines.number);
	if (err == -EBADMSG)
		return problem_set(problem, err,
				   "begins as `perf script` text, but line %" PRIu64 " and most others are not",
				   parser->skipped.first_line);
	return err;
}

/* The period of a clock is in nanoseconds; that of any other event is a number of them. */
static int describe(const struct parser *parser)
{
	struct description *description = profile_edit_description(parser->profile);
	struct text event = without_modifiers(parser->event);
	bool is_clock = text_starts_with(event.text, "cpu-clock") || text_starts_with(event.text, "task-clock");
	bool is_tracepoint = strchr(event.text, ':');

	description_set_text(description->event, event.text);
	description_set_text(description->group_by, "process");
	description->duration_ns = MIN(parser->last_ns - parser->first_ns, INT64_MAX);
	description->kind = is_clock ? KIND_CPU : event.text[0] ? KIND_EVENT : KIND_UNKNOWN;
	description->unit = parser->first_period || is_tracepoint ? UNIT_OCCURRENCES : UNIT_SAMPLES;
	if (!is_clock || !parser->first_period)
		return 0;

	description->unit = UNIT_NANOSECONDS;
	if (parser->periods_differ || parser->first_period > NS_PER_SECOND)
		return 0;
	uint64_t rate_hz = NS_PER_SECOND / parser->first_period;
	description->period_ns = parser->first_period;
	description->rate_hz = NS_PER_SECOND / rate_hz == parser->first_period ? rate_hz : 0;
	return profile_restore_unit(parser->profile, UNIT_SAMPLES);
}

int perf_script_read(struct byte_stream *input, const struct format_request *request, struct format_result *result,
		     struct problem *problem)
{
	CLEANUP(parser_release) struct parser parser = { .lines.input = input, .wanted_event = request->sample_type };
	struct span line;
	int more = 0;

	int err = profile_new(NULL, &parser.profile);
	while (!err && (more = line_reader_next(&parser.lines, &line, problem)) > 0)
		err = parse_line(&parser, line);
	if (more < 0)
		return more;
	err = err ?: end_sample(&parser) ?: describe(&parser);
	if (err)
		return explain_line(&parser, err, problem);

	if (!parser.samples && parser.other_samples)
		return problem_set(problem, -EINVAL, "holds no %s samples; its first event is %s", parser.wanted_event,
				   parser.other_event.text);
	if (parser.other_samples && !parser.wanted_event)
		problem_set(&result->warning, 0,
			    "read %s and left out %" PRIu64
			    " samples of other events; for those give --sample-type, as in --sample-type %s",
			    parser.event.text, parser.other_samples, parser.other_event.text);
	profile_compact(parser.profile);
	result->profile = TAKE(parser.profile);
	result->skipped = parser.skipped;
	return 0;
}
