#include "format/folded_sum.h"

#include <string.h>

#include "format/folded.h"
#include "format/stack_parser.h"
#include "profile/grouping.h"

/* So many always fit 64 bits. */
#define MAX_COUNT_DIGITS 19

struct line {
	uint32_t stack;
	uint64_t weight;
};

struct folded_sum {
	struct profile *profile;
	bool described;
	/* A file that was refused may have left frames that no sample has. */
	bool has_strays;
	struct digests stack_ids;
	struct stack_parser parser;
	/* Of the file being read; they count only once it has proved whole. */
	ARRAY(struct line) lines;
	uint64_t lines_total;
	/* By stack. */
	ARRAY(uint64_t) weights;
	uint64_t total;
};

int folded_sum_new(struct folded_sum **ret)
{
	CLEANUP(folded_sum_free) struct folded_sum *sum = calloc(1, sizeof(*sum));

	if (!sum || profile_new(NULL, &sum->profile))
		return -ENOMEM;
	*ret = TAKE(sum);
	return 0;
}

void folded_sum_free(struct folded_sum *sum)
{
	if (!sum)
		return;
	profile_free(sum->profile);
	digests_release(&sum->stack_ids);
	stack_parser_release(&sum->parser);
	free(sum->lines.items);
	free(sum->weights.items);
	free(sum);
}

static int add_stack(void *context, const char *text, size_t length, uint32_t *ret_id)
{
	struct folded_sum *sum = context;

	int err = stack_parser_add(&sum->parser, sum->profile, text, length, ret_id);
	if (err)
		stack_parser_release(&sum->parser);
	while (!err && sum->weights.count <= *ret_id)
		err = ARRAY_PUSH(sum->weights, 0);
	return err;
}

/* Keeps the line's weight, and leaves only its stack. */
static int take_weight(struct folded_sum *sum, struct digests_text *line)
{
	const char *text = line->bytes;
	size_t length = line->size;
	uint64_t weight = 0, place = 1;

	for (int digits = 0; length && digits < MAX_COUNT_DIGITS && text[length - 1] >= '0' && text[length - 1] <= '9';
	     digits++, place *= 10)
		weight += (text[--length] - '0') * place;
	if (!weight || length < 2 || text[length - 1] != ' ' ||
	    __builtin_add_overflow(sum->lines_total, weight, &sum->lines_total))
		return -EBADMSG;
	/* Stray spaces and a byte order mark are for the reader that expects them. */
	if (text[0] == ' ' || text[0] == '\t' || text[0] == '\xef' || text[length - 2] == ' ' ||
	    text[length - 2] == '\t')
		return -EBADMSG;

	line->size = length - 1;
	return ARRAY_PUSH(sum->lines, (struct line){ .weight = weight });
}

/* Reads one batch of the lines that are whole in `view`, and moves its start past them. */
static int read_batch(struct folded_sum *sum, struct byte_view *view)
{
	struct digests_batch batch = { 0 };
	uint32_t stacks[DIGESTS_BATCH];
	size_t first = sum->lines.count;

	for (const char *end; batch.count < DIGESTS_BATCH && (end = memchr(view->bytes, '\n', view->size));) {
		struct digests_text line = { view->bytes, end - view->bytes };
		*view = (struct byte_view){ end + 1, view->size - line.size - 1 };
		int err = take_weight(sum, &line);
		if (err)
			return err;
		batch.texts[batch.count++] = line;
	}

	int err = digests_number(&sum->stack_ids, &batch, add_stack, sum, stacks);
	for (size_t i = 0; !err && i < batch.count; i++)
		sum->lines.items[first + i].stack = stacks[i];
	return err;
}

static int read_lines(struct folded_sum *sum, FILE *stream)
{
	CLEANUP(byte_stream_free) struct byte_stream *input = NULL;
	struct byte_view view = { 0 };

	sum->lines.count = sum->lines_total = 0;
	int err = byte_stream_new(stream, &input, NULL);
	for (size_t searched = 0; !err;) {
		err = byte_stream_peek(input, searched + 1, &view, NULL);
		if (err || !view.size)
			break;
		if (view.size == searched || searched > LINES_MAX_BYTES)
			return -EBADMSG;

		struct byte_view rest = view;
		searched = memchr(view.bytes + searched, '\n', view.size - searched) ? 0 : view.size;
		if (!searched)
			err = read_batch(sum, &rest);
		byte_stream_consume(input, view.size - rest.size);
	}
	return err;
}

int folded_sum_add(struct folded_sum *sum, FILE *stream, const struct description *description, uint64_t total)
{
	struct description *so_far = profile_edit_description(sum->profile), combined = *description;

	if (sum->described && (description_combine(so_far, sum->total, description, total, &combined, NULL) ||
			       combined.unit != so_far->unit || combined.unit != description->unit))
		return -EBADMSG;
	int err = read_lines(sum, stream);
	if (err || sum->lines_total != total || total > UINT64_MAX - sum->total) {
		sum->has_strays = true;
		return err == -ENOMEM ? err : -EBADMSG;
	}

	ARRAY_FOREACH(line, sum->lines)
		sum->weights.items[line->stack] += line->weight;
	sum->total += total;
	sum->described = true;
	*so_far = combined;
	grouping_mark_applied(so_far);
	return 0;
}

const struct profile *folded_sum_stacks(const struct folded_sum *sum)
{
	return sum->profile;
}

int folded_sum_finish(struct folded_sum *sum, struct profile **into, const struct profile_filter *filter,
		      struct problem *problem)
{
	struct profile_filter timeless = *filter;

	if (!sum->described)
		return 0;
	for (size_t stack = 0; stack < sum->weights.count; stack++)
		if (profile_add_sample(sum->profile,
				       &(struct sample){ .stack = stack, .weight = sum->weights.items[stack] }))
			return problem_set(problem, -ENOMEM, "out of memory");

	CLEANUP(profile_free) struct profile *whole = NULL;
	if (sum->has_strays && profile_new(NULL, &whole))
		return problem_set(problem, -ENOMEM, "out of memory");
	timeless.since_ns = timeless.until_ns = timeless.where_count = 0;
	int err = whole ? profile_merge(whole, sum->profile, &timeless, problem)
			: profile_absorb(&whole, TAKE(sum->profile), &timeless, problem);
	/* This way round, since the few windows that were read otherwise are less to copy. */
	if (!err && *into)
		err = profile_merge(whole, *into, NULL, problem);
	if (err)
		return err;
	profile_free(*into);
	*into = TAKE(whole);
	return 0;
}
