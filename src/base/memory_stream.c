#include "base/memory_stream.h"

#include <string.h>

#include "base/cleanup.h"

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
	struct memory_stream *stream = cookie;

	if (!stream->error)
		stream->error = size > stream->max_bytes - stream->bytes.count ? -E2BIG
									       : ARRAY_RESERVE(stream->bytes, size + 1);
	if (stream->error) {
		errno = -stream->error;
		return 0;
	}
	memcpy(stream->bytes.items + stream->bytes.count, bytes, size);
	stream->bytes.count += size;
	return (ssize_t)size;
}

int memory_stream_open(struct memory_stream *stream, size_t max_bytes)
{
	*stream = (struct memory_stream){ .max_bytes = max_bytes };
	if (!ARRAY_RESERVE(stream->bytes, 1))
		stream->file = fopencookie(stream, "w", (cookie_io_functions_t){ .write = append });
	return stream->file ? 0 : -ENOMEM;
}

int memory_stream_close(struct memory_stream *stream)
{
	fclose(TAKE(stream->file));
	stream->bytes.items[stream->bytes.count] = '\0';
	return stream->error;
}

void memory_stream_release(struct memory_stream *stream)
{
	if (stream->file)
		fclose(stream->file);
	free(stream->bytes.items);
	*stream = (struct memory_stream){ 0 };
}
