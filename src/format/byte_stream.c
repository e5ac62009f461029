#include "format/byte_stream.h"

#include <libdeflate.h>
#include <stdbool.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/array.h"
#include "base/encoding.h"
#include "base/reader.h"

#define CHUNK_BYTES (128 * KIB)
#define SNIFF_BYTES 4
#define MAX_GZIP_LAYERS 2
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MAGIC "\x1f\x8b"
#define SMALL_PACKED_BYTES MIB
#define SMALL_UNPACKED_BYTES (8 * MIB)

/* A layer that unpacks the one below it, or at the bottom reads the stream. */
struct byte_stream {
	/* Appends to the buffer, which has room for a chunk, or sets `ended`. */
	int (*fill)(struct byte_stream *input, struct problem *problem);
	FILE *stream;
	struct byte_stream *below;
	z_stream inflater;
	bool between_members;
	bool ended;
	uint64_t packed_bytes;
	uint64_t unpacked_bytes;
	ARRAY(char) buffer;
	size_t position;
};

void byte_stream_free(struct byte_stream *input)
{
	while (input) {
		struct byte_stream *below = input->below;
		inflateEnd(&input->inflater);
		free(input->buffer.items);
		free(input);
		input = below;
	}
}

int byte_stream_peek(struct byte_stream *input, size_t wanted, struct byte_view *ret, struct problem *problem)
{
	while (input->buffer.count - input->position < wanted && !input->ended) {
		input->buffer.count -= input->position;
		if (input->position)
			memmove(input->buffer.items, input->buffer.items + input->position, input->buffer.count);
		input->position = 0;
		if (ARRAY_RESERVE(input->buffer, CHUNK_BYTES))
			return -ENOMEM;
		int err = input->fill(input, problem);
		if (err)
			return err;
	}
	*ret = (struct byte_view){ input->buffer.items + input->position, input->buffer.count - input->position };
	return 0;
}

void byte_stream_consume(struct byte_stream *input, size_t size)
{
	input->position += size;
}

static int fill_from_stream(struct byte_stream *input, struct problem *problem)
{
	size_t size = fread(input->buffer.items + input->buffer.count, 1, CHUNK_BYTES, input->stream);

	if (ferror(input->stream))
		return problem_set(problem, errno ? -errno : -EIO, "cannot be read: %s", strerror(errno));
	input->buffer.count += size;
	input->ended = size < CHUNK_BYTES;
	return 0;
}

static bool starts_with(struct byte_view view, const char *two_bytes)
{
	return view.size >= 2 && memcmp(view.bytes, two_bytes, 2) == 0;
}

static int check_unpacked_size(const struct byte_stream *input, struct problem *problem)
{
	if (input->unpacked_bytes > INPUT_MAX_UNPACKED_BYTES)
		return problem_set(problem, -EFBIG, "unpacks to more than the limit of %s; unpack or split it first",
				   units_size(INPUT_MAX_UNPACKED_BYTES).text);
	if (input->unpacked_bytes > INPUT_PACKING_TRIAL_BYTES &&
	    input->unpacked_bytes / INPUT_MAX_PACKING_RATIO > input->packed_bytes)
		return problem_set(
			problem, -EFBIG,
			"unpacks to more than %s at over the limit of %d times its size; unpack it first if it is a real profile",
			units_size(INPUT_PACKING_TRIAL_BYTES).text, INPUT_MAX_PACKING_RATIO);
	return 0;
}

/* libdeflate is over twice as fast as zlib, but takes only a whole member, whose last four bytes give its size.
 * That suits the files of a window. False for anything else, which zlib then reads or finds fault with. */
static bool unpack_at_once(struct byte_stream *input, struct byte_view packed)
{
	if (packed.size > SMALL_PACKED_BYTES || packed.size < sizeof(uint32_t))
		return false;

	struct reader trailer = reader_of(packed.bytes + packed.size - sizeof(uint32_t), sizeof(uint32_t));
	size_t size = reader_unsigned(&trailer, sizeof(uint32_t)), packed_size = 0;
	if (size > SMALL_UNPACKED_BYTES || ARRAY_RESERVE(input->buffer, size))
		return false;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && !libdeflate_gzip_decompress_ex(inflater, packed.bytes, packed.size,
								   input->buffer.items, size, &packed_size, NULL);
	libdeflate_free_decompressor(inflater);
	if (!is_whole || packed_size != packed.size)
		return false;
	byte_stream_consume(input->below, packed.size);
	input->buffer.count = size;
	input->ended = true;
	return true;
}

static int fill_from_gzip(struct byte_stream *input, struct problem *problem)
{
	z_stream *inflater = &input->inflater;
	bool is_first = !input->packed_bytes;
	struct byte_view packed;

	int err = byte_stream_peek(input->below, is_first ? SMALL_PACKED_BYTES + 1 : 2, &packed, problem);
	if (err || (is_first && unpack_at_once(input, packed)))
		return err;
	/* `cat a.gz b.gz` is one file, and tape tools pad the end with zeros. */
	if (input->between_members && (!packed.size || !packed.bytes[0])) {
		input->ended = !packed.size;
		byte_stream_consume(input->below, !!packed.size);
		return 0;
	}
	if (!packed.size)
		return problem_set(problem, -EBADMSG, "is cut short: its gzip data ends early; copy it again");

	inflater->next_in = (const Bytef *)packed.bytes;
	inflater->avail_in = packed.size;
	inflater->next_out = (Bytef *)input->buffer.items + input->buffer.count;
	inflater->avail_out = CHUNK_BYTES;
	int result = inflate(inflater, Z_NO_FLUSH);
	if (result == Z_MEM_ERROR)
		return -ENOMEM;
	if (result != Z_OK && result != Z_STREAM_END)
		return problem_set(problem, -EBADMSG, "is damaged: gzip says \"%s\"; copy it again",
				   inflater->msg ? inflater->msg : zError(result));

	size_t packed_size = packed.size - inflater->avail_in, unpacked_size = CHUNK_BYTES - inflater->avail_out;
	byte_stream_consume(input->below, packed_size);
	input->packed_bytes += packed_size;
	input->buffer.count += unpacked_size;
	input->unpacked_bytes += unpacked_size;
	input->between_members = result == Z_STREAM_END;
	if (input->between_members)
		inflateReset(inflater);
	return check_unpacked_size(input, problem);
}

int byte_stream_peek_all(struct byte_stream *input, size_t max_bytes, const char *format_name, struct byte_view *ret,
			 struct problem *problem)
{
	int err = byte_stream_peek(input, max_bytes + 1, ret, problem);
	if (!err && ret->size > max_bytes)
		return problem_set(problem, -EFBIG, "is larger than the limit of %s for %s, unpacked",
				   units_size(max_bytes).text, format_name);
	return err;
}

static int convert_to_utf8(struct byte_stream *input, struct problem *problem)
{
	struct byte_view whole;
	char *text = NULL;
	size_t length = 0;

	int err = byte_stream_peek_all(input, INPUT_MAX_WIDE_TEXT_BYTES, "UTF-16", &whole, problem);
	if (err)
		return err;
	err = encoding_to_utf8(whole.bytes, whole.size, &text, &length);
	if (err == -EILSEQ)
		return problem_set(problem, -EBADMSG,
				   "is not in the encoding that its byte-order mark names; save it as UTF-8");
	if (err)
		return err;
	free(input->buffer.items);
	input->buffer.items = text;
	input->buffer.count = input->buffer.capacity = length;
	return 0;
}

static int add_layer(struct byte_stream **top, int (*fill)(struct byte_stream *input, struct problem *problem))
{
	struct byte_stream *layer = calloc(1, sizeof(*layer));
	if (!layer)
		return -ENOMEM;

	layer->fill = fill;
	layer->below = *top;
	*top = layer;
	return fill == fill_from_gzip && inflateInit2(&layer->inflater, GZIP_WINDOW_BITS) != Z_OK ? -ENOMEM : 0;
}

int byte_stream_new(FILE *stream, struct byte_stream **ret, struct problem *problem)
{
	CLEANUP(byte_stream_free) struct byte_stream *input = NULL;
	struct byte_view head = { 0 };

	if (add_layer(&input, fill_from_stream))
		return -ENOMEM;
	input->stream = stream;

	/* A .pb.gz that a web server or a log rotation packed once more has two layers. */
	int err = byte_stream_peek(input, SNIFF_BYTES, &head, problem);
	for (int layers = 0; !err && layers < MAX_GZIP_LAYERS && starts_with(head, GZIP_MAGIC); layers++) {
		err = add_layer(&input, fill_from_gzip);
		if (!err)
			err = byte_stream_peek(input, SNIFF_BYTES, &head, problem);
	}
	if (!err && encoding_is_wide(head.bytes, head.size))
		err = convert_to_utf8(input, problem);
	if (err)
		return err;

	*ret = TAKE(input);
	return 0;
}
