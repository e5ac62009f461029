#include "format/source.h"

#include <libdeflate.h>
#include <stdbool.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/array.h"

#define CHUNK_BYTES (128 * KIB)
#define SNIFF_BYTES 256
#define MAX_GZIP_LAYERS 2
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MAGIC "\x1f\x8b"
#define MAX_CHARACTER_BYTES 4
#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATE_BITS 10
#define FIRST_PAIRED_CODE_POINT 0x10000

/* A layer that decodes the one below it, or at the bottom reads the stream. */
struct source {
	/* Appends to the buffer, which has room for a chunk, or sets `ended`. */
	int (*fill)(struct source *source, struct problem *problem);
	FILE *stream;
	struct source *below;
	z_stream inflater;
	uint32_t checksum;
	/* The last bytes that the inflater took: in the end, a member's checksum and its size. */
	uint64_t trailer;
	bool between_members;
	bool big_endian;
	bool ended;
	uint64_t packed_bytes;
	uint64_t unpacked_bytes;
	ARRAY(char) buffer;
	size_t position;
};

void source_free(struct source *source)
{
	while (source) {
		struct source *below = source->below;
		inflateEnd(&source->inflater);
		free(source->buffer.items);
		free(source);
		source = below;
	}
}

int source_peek(struct source *source, size_t wanted, struct source_view *ret, struct problem *problem)
{
	while (source->buffer.count - source->position < wanted && !source->ended) {
		source->buffer.count -= source->position;
		if (source->position)
			memmove(source->buffer.items, source->buffer.items + source->position, source->buffer.count);
		source->position = 0;
		if (ARRAY_RESERVE(source->buffer, CHUNK_BYTES))
			return -ENOMEM;
		int err = source->fill(source, problem);
		if (err)
			return err;
	}
	*ret = (struct source_view){ source->buffer.items + source->position, source->buffer.count - source->position };
	return 0;
}

void source_consume(struct source *source, size_t size)
{
	source->position += size;
}

static int fill_from_stream(struct source *source, struct problem *problem)
{
	size_t size = fread(source->buffer.items + source->buffer.count, 1, CHUNK_BYTES, source->stream);

	if (ferror(source->stream))
		return problem_set(problem, errno ? -errno : -EIO, "cannot be read: %s", strerror(errno));
	source->buffer.count += size;
	source->ended = size < CHUNK_BYTES;
	return 0;
}

static bool starts_with(struct source_view view, const char *two_bytes)
{
	return view.size >= 2 && memcmp(view.bytes, two_bytes, 2) == 0;
}

static int check_unpacked_size(const struct source *source, struct problem *problem)
{
	if (source->unpacked_bytes > SOURCE_MAX_UNPACKED_BYTES)
		return problem_set(problem, -EFBIG, "unpacks to more than the limit of %s; unpack or split it first",
				   units_size(SOURCE_MAX_UNPACKED_BYTES).text);
	if (source->unpacked_bytes > SOURCE_PACKING_TRIAL_BYTES &&
	    source->unpacked_bytes / SOURCE_MAX_PACKING_RATIO > source->packed_bytes)
		return problem_set(
			problem, -EFBIG,
			"unpacks to more than %s at over the limit of %d times its size; unpack it first if it is a real profile",
			units_size(SOURCE_PACKING_TRIAL_BYTES).text, SOURCE_MAX_PACKING_RATIO);
	return 0;
}

static void advance(struct source *source, const char *packed, size_t packed_size, size_t unpacked_size)
{
	for (size_t i = packed_size - MIN(packed_size, sizeof(source->trailer)); i < packed_size; i++)
		source->trailer = source->trailer >> 8 | (uint64_t)(uint8_t)packed[i] << 56;
	source->checksum =
		libdeflate_crc32(source->checksum, source->buffer.items + source->buffer.count, unpacked_size);
	source_consume(source->below, packed_size);
	source->packed_bytes += packed_size;
	source->buffer.count += unpacked_size;
	source->unpacked_bytes += unpacked_size;
}

static int end_member(struct source *source, struct problem *problem)
{
	if (source->trailer != ((uint64_t)source->inflater.total_out << 32 | source->checksum))
		return problem_set(problem, -EBADMSG, "is damaged: its gzip checksum is wrong; copy it again");
	source->checksum = 0;
	inflateReset(&source->inflater);
	return 0;
}

static int fill_from_gzip(struct source *source, struct problem *problem)
{
	z_stream *inflater = &source->inflater;
	struct source_view packed;

	int err = source_peek(source->below, 2, &packed, problem);
	if (err)
		return err;
	/* `cat a.gz b.gz` is one file, and tape tools pad the end with zeros. */
	if (source->between_members && (!packed.size || !packed.bytes[0])) {
		source->ended = !packed.size;
		source_consume(source->below, !!packed.size);
		return 0;
	}
	if (!packed.size)
		return problem_set(problem, -EBADMSG, "is cut short: its gzip data ends early; copy it again");

	inflater->next_in = (const Bytef *)packed.bytes;
	inflater->avail_in = packed.size;
	inflater->next_out = (Bytef *)source->buffer.items + source->buffer.count;
	inflater->avail_out = CHUNK_BYTES;
	int result = inflate(inflater, Z_NO_FLUSH);
	if (result == Z_MEM_ERROR)
		return -ENOMEM;
	if (result != Z_OK && result != Z_STREAM_END)
		return problem_set(problem, -EBADMSG, "is damaged: gzip says \"%s\"; copy it again",
				   inflater->msg ? inflater->msg : zError(result));

	advance(source, packed.bytes, packed.size - inflater->avail_in, CHUNK_BYTES - inflater->avail_out);
	source->between_members = result == Z_STREAM_END;
	err = source->between_members ? end_member(source, problem) : 0;
	return err ? err : check_unpacked_size(source, problem);
}

static uint32_t utf16_unit(const struct source *source, const char *bytes)
{
	return (uint8_t)bytes[source->big_endian] | (uint32_t)(uint8_t)bytes[!source->big_endian] << 8;
}

static void append_utf8(struct source *source, uint32_t code_point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int trailing = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= FIRST_PAIRED_CODE_POINT);

	source->buffer.items[source->buffer.count++] = (char)(leads[trailing] | code_point >> (6 * trailing));
	while (trailing--)
		source->buffer.items[source->buffer.count++] = (char)(0x80 | (code_point >> (6 * trailing) & 0x3f));
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return unit >> SURROGATE_BITS == first >> SURROGATE_BITS;
}

static int fill_from_utf16(struct source *source, struct problem *problem)
{
	size_t limit = source->buffer.count + CHUNK_BYTES - MAX_CHARACTER_BYTES;

	while (source->buffer.count < limit) {
		struct source_view view;
		int err = source_peek(source->below, MAX_CHARACTER_BYTES, &view, problem);
		source->ended = !err && view.size < 2;
		if (err || source->ended)
			return err;

		uint32_t first = utf16_unit(source, view.bytes);
		uint32_t second = view.size >= MAX_CHARACTER_BYTES ? utf16_unit(source, view.bytes + 2) : 0;
		bool paired = is_surrogate(first, HIGH_SURROGATES) && is_surrogate(second, LOW_SURROGATES);
		append_utf8(source, paired ? FIRST_PAIRED_CODE_POINT + ((first - HIGH_SURROGATES) << SURROGATE_BITS) +
						     (second - LOW_SURROGATES)
					   : first);
		source_consume(source->below, paired ? MAX_CHARACTER_BYTES : 2);
	}
	return 0;
}

/* Without a byte order mark, UTF-16 shows by the zero in most characters' high byte, and in no low one. */
static bool looks_like_utf16(struct source_view head, bool big_endian)
{
	size_t characters = MIN(head.size, SNIFF_BYTES) / 2, narrow = 0, empty = 0;

	if (starts_with(head, big_endian ? "\xfe\xff" : "\xff\xfe"))
		return true;
	for (size_t i = 0; i < characters; i++) {
		narrow += !head.bytes[2 * i + !big_endian];
		empty += !head.bytes[2 * i] && !head.bytes[2 * i + 1];
	}
	return characters > 2 && narrow > characters / 2 && !empty;
}

static int add_layer(struct source **top, int (*fill)(struct source *source, struct problem *problem))
{
	struct source *layer = calloc(1, sizeof(*layer));
	if (!layer)
		return -ENOMEM;

	layer->fill = fill;
	layer->below = *top;
	*top = layer;
	if (fill != fill_from_gzip)
		return 0;
	if (inflateInit2(&layer->inflater, GZIP_WINDOW_BITS) != Z_OK)
		return -ENOMEM;
	/* end_member() does the checking, with libdeflate's sum, which is several times as fast. */
	inflateValidate(&layer->inflater, false);
	return 0;
}

int source_new(FILE *stream, struct source **ret, struct problem *problem)
{
	CLEANUP(source_free) struct source *source = NULL;
	struct source_view head = { 0 };

	if (add_layer(&source, fill_from_stream))
		return -ENOMEM;
	source->stream = stream;

	/* A .pb.gz that a web server or a log rotation packed once more has two layers. */
	int err = source_peek(source, SNIFF_BYTES, &head, problem);
	for (int layers = 0; !err && layers < MAX_GZIP_LAYERS && starts_with(head, GZIP_MAGIC); layers++) {
		err = add_layer(&source, fill_from_gzip);
		if (!err)
			err = source_peek(source, SNIFF_BYTES, &head, problem);
	}
	if (err)
		return err;

	bool big_endian = looks_like_utf16(head, true);
	if (big_endian || looks_like_utf16(head, false)) {
		if (add_layer(&source, fill_from_utf16))
			return -ENOMEM;
		source->big_endian = big_endian;
	}
	*ret = TAKE(source);
	return 0;
}
