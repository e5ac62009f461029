#include "format/sink.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/units.h"

#define BUFFER_BYTES (64 * KIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
/* The first level with lazy matching: near the default's size on profiles, in half its time. */
#define GZIP_LEVEL 4

struct sink {
	FILE *stream;
	bool gzip;
	z_stream deflater;
	int error;
	size_t used;
	uint8_t buffer[BUFFER_BYTES];
	uint8_t packed[BUFFER_BYTES];
};

int sink_new(FILE *stream, bool gzip, struct sink **ret)
{
	CLEANUP(sink_free) struct sink *sink = calloc(1, sizeof(*sink));
	if (!sink)
		return -ENOMEM;

	sink->stream = stream;
	if (gzip && deflateInit2(&sink->deflater, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
				 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	sink->gzip = gzip;
	*ret = TAKE(sink);
	return 0;
}

void sink_free(struct sink *sink)
{
	if (sink && sink->gzip)
		deflateEnd(&sink->deflater);
	free(sink);
}

static void put(struct sink *sink, const void *bytes, size_t size)
{
	errno = 0;
	if (!sink->error && fwrite(bytes, 1, size, sink->stream) != size)
		sink->error = errno ? -errno : -EIO;
}

static void drain(struct sink *sink, int flush)
{
	size_t size = TAKE_OR(sink->used, 0);

	if (!sink->gzip) {
		put(sink, sink->buffer, size);
		return;
	}
	sink->deflater.next_in = sink->buffer;
	sink->deflater.avail_in = size;
	do {
		sink->deflater.next_out = sink->packed;
		sink->deflater.avail_out = BUFFER_BYTES;
		deflate(&sink->deflater, flush);
		put(sink, sink->packed, BUFFER_BYTES - sink->deflater.avail_out);
	} while (!sink->deflater.avail_out);
}

void sink_write(struct sink *sink, const void *bytes, size_t size)
{
	for (const uint8_t *next = bytes; size && !sink->error;) {
		size_t part = MIN(size, BUFFER_BYTES - sink->used);
		memcpy(sink->buffer + sink->used, next, part);
		sink->used += part;
		next += part;
		size -= part;
		if (sink->used == BUFFER_BYTES)
			drain(sink, Z_NO_FLUSH);
	}
}

int sink_finish(struct sink *sink)
{
	drain(sink, Z_FINISH);
	if (!sink->error && fflush(sink->stream))
		sink->error = errno ? -errno : -EIO;
	return sink->error;
}
