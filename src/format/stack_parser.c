#include "format/stack_parser.h"

#include <string.h>

#include "format/source.h"

void stack_parser_release(struct stack_parser *parser)
{
	free(parser->text.items);
	free(parser->frames.items);
	free(parser->frame_ends.items);
	*parser = (struct stack_parser){ 0 };
}

static size_t common_length(const char *left, const char *right, size_t limit)
{
	size_t length = 0;

	while (length + sizeof(uint64_t) <= limit && memcmp(left + length, right + length, sizeof(uint64_t)) == 0)
		length += sizeof(uint64_t);
	while (length < limit && left[length] == right[length])
		length++;
	return length;
}

static size_t next_frame_start(const struct stack_parser *parser)
{
	return parser->frames.count ? parser->frame_ends.items[parser->frames.count - 1] + 1 : 0;
}

/* Reads one batch. */
static int parse_frames(struct stack_parser *parser, struct profile *profile, const char *text, size_t length)
{
	size_t start = next_frame_start(parser), count = 0;
	struct intern_key frames[INTERN_BATCH];

	if (ARRAY_RESERVE(parser->frames, INTERN_BATCH) || ARRAY_RESERVE(parser->frame_ends, INTERN_BATCH))
		return -ENOMEM;
	do {
		const char *semicolon = memchr(text + start, ';', length - start);
		size_t end = semicolon ? (size_t)(semicolon - text) : length;

		frames[count++] = (struct intern_key){ text + start, end - start };
		parser->frame_ends.items[parser->frame_ends.count++] = end;
		start = end + 1;
	} while (start < length && count < INTERN_BATCH);

	parser->frames.count += count;
	if (parser->frames.count > SOURCE_MAX_DEPTH)
		return -E2BIG;
	return profile_add_folded_frames(profile, frames, count, parser->frames.items + parser->frames.count - count);
}

int stack_parser_add(struct stack_parser *parser, struct profile *profile, const char *text, size_t length,
		     uint32_t *ret_id)
{
	size_t common = common_length(parser->text.items, text, MIN(length, parser->text.count));

	while (parser->frames.count && parser->frame_ends.items[parser->frames.count - 1] >= common)
		parser->frames.count--;
	parser->frame_ends.count = parser->frames.count;
	parser->text.count = common;
	if (ARRAY_RESERVE(parser->text, length - common + 1))
		return -ENOMEM;
	memcpy(parser->text.items + common, text + common, length - common);
	parser->text.count = length;

	/* A last ';' with nothing after it is not a frame. */
	while (next_frame_start(parser) < length || !parser->frames.count) {
		int err = parse_frames(parser, profile, text, length);
		if (err)
			return err;
	}
	return profile_add_stack(profile, parser->frames.items, parser->frames.count, ret_id);
}
