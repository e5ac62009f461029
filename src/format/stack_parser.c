#include "format/stack_parser.h"

#include <endian.h>
#include <string.h>

#include "format/byte_stream.h"

#define BLOCK_BYTES 64
#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
/* A factor that moves the top bit of each byte into the top byte. */
#define GATHER_TOP_BITS UINT64_C(0x0002040810204081)

void stack_parser_release(struct stack_parser *parser)
{
	digests_release(&parser->frame_ids);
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

static int add_frame(void *profile, const char *text, size_t size, uint32_t *ret_id)
{
	return profile_add_folded_frame(profile, text, size, ret_id);
}

/* One bit for each ';' in a block, the lowest for the first byte. A call to memchr() for each name is slower. */
static uint64_t find_semicolons(const char *block)
{
	uint64_t found = 0;

	for (size_t at = 0; at < BLOCK_BYTES; at += sizeof(uint64_t)) {
		uint64_t word;
		memcpy(&word, block + at, sizeof(word));
		word = le64toh(word) ^ EVERY_BYTE(';');
		uint64_t zero_bytes = ~(((word & EVERY_BYTE(0x7f)) + EVERY_BYTE(0x7f)) | word) & EVERY_BYTE(0x80);
		found |= zero_bytes * GATHER_TOP_BITS >> (BLOCK_BYTES - sizeof(word)) << at;
	}
	return found;
}

static size_t frame_start(const struct stack_parser *parser, size_t index)
{
	return index ? parser->frame_ends.items[index - 1] + 1 : 0;
}

/* Finds the ends of the frames that follow those it has. A block of zeros follows the text. */
static int find_ends(struct stack_parser *parser)
{
	size_t count = parser->frame_ends.count, length = parser->text.count;

	for (size_t at = frame_start(parser, count); at <= length && count <= INPUT_MAX_DEPTH; at += BLOCK_BYTES) {
		if (ARRAY_RESERVE(parser->frame_ends, BLOCK_BYTES + 1))
			return -ENOMEM;
		for (uint64_t found = find_semicolons(parser->text.items + at); found; found &= found - 1)
			parser->frame_ends.items[count++] = at + __builtin_ctzll(found);
		parser->frame_ends.count = count;
	}
	/* A last ';' with nothing after it is not a frame. */
	if (frame_start(parser, count) < length || !count)
		parser->frame_ends.items[parser->frame_ends.count++] = length;
	return parser->frame_ends.count > INPUT_MAX_DEPTH ? -E2BIG : 0;
}

static int number_batch(struct stack_parser *parser, struct profile *profile)
{
	size_t first = parser->frames.count, start = frame_start(parser, first);
	struct digests_batch batch;

	batch.count = MIN(parser->frame_ends.count - first, DIGESTS_BATCH);
	if (ARRAY_RESERVE(parser->frames, batch.count))
		return -ENOMEM;
	for (size_t i = 0; i < batch.count; i++) {
		size_t end = parser->frame_ends.items[first + i];
		batch.texts[i] = (struct digests_text){ parser->text.items + start, end - start };
		start = end + 1;
	}
	parser->frames.count += batch.count;
	return digests_number(&parser->frame_ids, &batch, add_frame, profile, parser->frames.items + first);
}

int stack_parser_add(struct stack_parser *parser, struct profile *profile, const char *text, size_t length,
		     uint32_t *ret_id)
{
	size_t common = common_length(parser->text.items, text, MIN(length, parser->text.count));
	size_t kept = 0;

	while (kept < parser->frames.count && parser->frame_ends.items[kept] < common)
		kept++;
	parser->frames.count = parser->frame_ends.count = kept;
	parser->text.count = common;
	if (ARRAY_RESERVE(parser->text, length - common + BLOCK_BYTES))
		return -ENOMEM;
	memcpy(parser->text.items + common, text + common, length - common);
	memset(parser->text.items + length, 0, BLOCK_BYTES);
	parser->text.count = length;

	int err = find_ends(parser);
	while (!err && parser->frames.count < parser->frame_ends.count)
		err = number_batch(parser, profile);
	return err ? err : profile_add_stack(profile, parser->frames.items, parser->frames.count, ret_id);
}
