/* Any bytes as an events file. Checksums would turn nearly all of them away, so they are also taken as the columns of
 * one block, each after its length in two bytes, and packed here. */
#include <string.h>
#include <zstd.h>

#include "analysis/events/critical_path.h"
#include "base/reader.h"
#include "events/file.h"
#include "events/layout.h"
#include "render/events/chrome_trace.h"
#include "render/events/critical_path.h"
#include "render/events/stalls.h"

#define LENGTH_BYTES 2
#define SIZE_BYTES 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct event_file pack(struct reader input)
{
	size_t room = ZSTD_compressBound(input.size) + COLUMN_COUNT * (ZSTD_compressBound(0) + 2 * SIZE_BYTES) +
		      BLOCK_MAGIC_BYTES;
	struct event_file file = { malloc(room), BLOCK_MAGIC_BYTES };

	memcpy(file.bytes, BLOCK_MAGIC, BLOCK_MAGIC_BYTES);
	file.bytes[file.size++] = BLOCK_VERSION;
	file.bytes[file.size++] = COLUMN_COUNT;
	for (size_t column = 0; column < COLUMN_COUNT; column++) {
		size_t length = reader_unsigned(&input, LENGTH_BYTES);
		length = input.failed ? 0 : MIN(length, reader_left(&input));

		size_t packed = ZSTD_compress(file.bytes + file.size + SIZE_BYTES, room - file.size - SIZE_BYTES,
					      reader_bytes(&input, length), length, ZSTD_minCLevel());
		for (size_t i = 0; i < SIZE_BYTES; i++)
			file.bytes[file.size++] =
				(packed >> 7 * i & INT8_MAX) | (i + 1 < SIZE_BYTES ? INT8_MAX + 1 : 0);
		file.size += packed;
	}
	return file;
}

static void exercise(const struct events *events)
{
	CLEANUP(fclose) FILE *nowhere = fopen("/dev/null", "w");
	CLEANUP(stalls_release) struct stalls stalls = { 0 };
	CLEANUP(critical_path_release) struct critical_path path = { 0 };

	if (!stalls_find(&stalls, events, &(struct stall_question){ .limit = 2 })) {
		stalls_write(&stalls, "", nowhere);
		stalls_write_json(&stalls, nowhere);
	}
	if (events->list.count && !critical_path_find(&path, events, events->list.items[0].thread, 0, 0) &&
	    path.steps.count)
		critical_path_write(&path, 2, nowhere);
	chrome_trace_write(events, &(struct chrome_trace_options){ .is_complete = true, .has_whole_lives = true },
			   nowhere);
}

static void read_file(struct event_file *file)
{
	CLEANUP(events_free) struct events *events = NULL;

	if (events_new(&events) || event_file_decode(file, NULL, events, NULL) || events_finish(events))
		return;
	exercise(events);

	/* What was read can be written, and read again. */
	CLEANUP(events_free) struct events *thin = NULL;
	if (event_file_thin(file, 2) || events_new(&thin) || event_file_decode(file, NULL, thin, NULL) ||
	    thin->list.count > 2)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(event_file_release) struct event_file bare = { 0 };
	CLEANUP(event_file_release) struct event_file packed = pack(reader_of(data, size));

	if (!event_file_append(&bare, &(struct event_file){ (uint8_t *)data, size }))
		read_file(&bare);
	read_file(&packed);
	return 0;
}
