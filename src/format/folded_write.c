#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/intern.h"
#include "format/folded.h"
#include "profile/merge.h"

#define MAX_SIDES 2
#define MAX_NUMBER_BYTES 48
#define DIGITS "0123456789"

struct weights {
	uint64_t side[MAX_SIDES];
};

/* Names that differ in the profile may be equal once they are safe to write, so lines are merged anew. */
struct lines {
	struct intern texts;
	struct intern stacks;
	ARRAY(struct weights) weights;
	ARRAY(char) text;
	ARRAY(uint32_t) stack;
};

static void lines_release_cleanup(struct lines *lines)
{
	intern_release(&lines->texts);
	intern_release(&lines->stacks);
	free(lines->weights.items);
	free(lines->text.items);
	free(lines->stack.items);
}

/* Other tools would read "worker 7" as a name and a count, and would drop the space of "worker ". */
static void protect_last_frame(char *text)
{
	char *space = strrchr(text, ' ');
	if (space && space[1 + strspn(space + 1, DIGITS ".")] == '\0')
		*space = '_';
}

static int add_text(struct lines *lines, struct frame frame, bool last, uint32_t *ret_id)
{
	const char *suffix = frame_suffix(frame.type);
	if (ARRAY_RESERVE(lines->text, strlen(frame.name) + strlen(suffix) + 1))
		return -ENOMEM;

	char *text = lines->text.items;
	char *end = stpcpy(stpcpy(text, frame.name), suffix);
	for (char *semicolon = strchr(text, ';'); semicolon; semicolon = strchr(semicolon, ';'))
		*semicolon = ':';
	if (last)
		protect_last_frame(text);
	return intern_add(&lines->texts, text, end - text, ret_id);
}

/* text_ids has two places for each frame, within a stack and at its end. They hold a number plus one, or 0. */
static int add_line(struct lines *lines, const struct profile *flat, struct stack stack, uint32_t *text_ids,
		    uint32_t *ret_id)
{
	if (ARRAY_RESERVE(lines->stack, stack.depth) || ARRAY_RESERVE(lines->weights, 1))
		return -ENOMEM;

	for (size_t i = 0; i < stack.depth; i++) {
		bool last = i + 1 == stack.depth;
		uint32_t *known = &text_ids[2 * (size_t)stack.frames[i] + last];
		if (!*known) {
			int err = add_text(lines, profile_frame(flat, stack.frames[i]), last, known);
			if (err)
				return err;
			++*known;
		}
		lines->stack.items[i] = *known - 1;
	}
	int err = intern_add(&lines->stacks, lines->stack.items, stack.depth * sizeof(uint32_t), ret_id);
	if (!err && *ret_id == lines->weights.count)
		lines->weights.items[lines->weights.count++] = (struct weights){ 0 };
	return err;
}

static int add_profile(struct lines *lines, const struct profile *profile, size_t side)
{
	CLEANUP(profile_free) struct profile *flat = NULL;
	int err = profile_flatten(profile, &flat);
	if (err)
		return err;

	CLEANUP(free) uint32_t *text_ids = calloc(2 * profile_frame_count(flat) + 1, sizeof(uint32_t));
	if (!text_ids)
		return -ENOMEM;

	const struct sample *samples = profile_samples(flat);
	for (size_t i = 0; i < profile_sample_count(flat); i++) {
		uint32_t id = 0;
		err = add_line(lines, flat, profile_stack(flat, samples[i].stack), text_ids, &id);
		if (err)
			return err;
		lines->weights.items[id].side[side] += samples[i].weight;
	}
	return 0;
}

static struct stack line_stack(const struct lines *lines, uint32_t id)
{
	return (struct stack){ intern_get(&lines->stacks, id), intern_size(&lines->stacks, id) / sizeof(uint32_t) };
}

/* Reads a line's bytes from one of its frames on, as if the line ended in a space and "0". */
struct cursor {
	struct stack stack;
	size_t frame;
	const char *text;
};

static uint8_t next_byte(const struct lines *lines, struct cursor *cursor)
{
	if (*cursor->text)
		return *cursor->text++;
	if (cursor->frame == cursor->stack.depth)
		return 0;

	bool last = ++cursor->frame == cursor->stack.depth;
	cursor->text = last ? "0" : intern_get(&lines->texts, cursor->stack.frames[cursor->frame]);
	return last ? ' ' : ';';
}

/* The order of `LC_ALL=C sort`. */
static int compare_lines(const void *left_id, const void *right_id, void *context)
{
	const struct lines *lines = context;
	struct cursor left = { .stack = line_stack(lines, *(const uint32_t *)left_id) };
	struct cursor right = { .stack = line_stack(lines, *(const uint32_t *)right_id) };
	size_t last_common = MIN(left.stack.depth, right.stack.depth) - 1, frame = 0;

	while (frame < last_common && left.stack.frames[frame] == right.stack.frames[frame])
		frame++;
	left.frame = right.frame = frame;
	left.text = intern_get(&lines->texts, left.stack.frames[frame]);
	right.text = intern_get(&lines->texts, right.stack.frames[frame]);
	for (;;) {
		int left_byte = next_byte(lines, &left), right_byte = next_byte(lines, &right);
		if (left_byte != right_byte || !left_byte)
			return left_byte - right_byte;
	}
}

/* One side's weights, and how far their scaling has come. */
struct column {
	const struct profile *profile;
	double factor;
	uint64_t total;
	uint64_t scaled_total;
};

/* Rounding the running total keeps the numbers whole and their sum right. */
static uint64_t scale_weight(struct column *column, uint64_t weight)
{
	if (column->factor == 1)
		return weight;
	column->total += weight;
	uint64_t scaled = (uint64_t)roundl((long double)column->total * column->factor) - column->scaled_total;
	column->scaled_total += scaled;
	return scaled;
}

static void write_weight(struct sink *sink, const struct description *description, uint64_t weight)
{
	uint64_t per_unit = description_weight_per_unit(description);
	char number[MAX_NUMBER_BYTES];

	int length = snprintf(number, sizeof(number), " %" PRIu64, weight / per_unit);
	if (weight % per_unit) {
		length += snprintf(number + length, sizeof(number) - length, ".%0*" PRIu64,
				   (int)MIN(description->decimals, DESCRIPTION_MAX_DECIMALS), weight % per_unit);
		while (number[length - 1] == '0')
			length--;
	}
	sink_write(sink, number, length);
}

static int write_columns(struct column *columns, size_t column_count, struct sink *sink)
{
	CLEANUP(lines_release) struct lines lines = { 0 };

	for (size_t side = 0; side < column_count; side++) {
		if ((long double)profile_total(columns[side].profile) * columns[side].factor > UINT64_MAX)
			return -EOVERFLOW;
		int err = add_profile(&lines, columns[side].profile, side);
		if (err)
			return err;
	}

	CLEANUP(free) uint32_t *order = calloc(lines.weights.count + 1, sizeof(*order));
	if (!order)
		return -ENOMEM;
	for (size_t i = 0; i < lines.weights.count; i++)
		order[i] = i;
	qsort_r(order, lines.weights.count, sizeof(*order), compare_lines, &lines);

	for (size_t i = 0; i < lines.weights.count; i++) {
		struct stack stack = line_stack(&lines, order[i]);
		for (const uint32_t *text = stack.frames; text < stack.frames + stack.depth; text++) {
			sink_write(sink, ";", text > stack.frames);
			sink_write(sink, intern_get(&lines.texts, *text), intern_size(&lines.texts, *text));
		}
		for (size_t side = 0; side < column_count; side++)
			write_weight(sink, profile_description(columns[side].profile),
				     scale_weight(&columns[side], lines.weights.items[order[i]].side[side]));
		sink_write(sink, "\n", 1);
	}
	return 0;
}

int folded_write(const struct profile *profile, struct sink *sink)
{
	return write_columns(&(struct column){ .profile = profile, .factor = 1 }, 1, sink);
}

int folded_write_pair(const struct profile *before, double before_factor, const struct profile *after,
		      double after_factor, struct sink *sink)
{
	return write_columns((struct column[]){ { .profile = before, .factor = before_factor },
						{ .profile = after, .factor = after_factor } },
			     MAX_SIDES, sink);
}
