#include "events/file.h"

#include <string.h>

#include "events/merge.h"

void event_file_release(struct event_file *file)
{
	free(file->bytes);
	*file = (struct event_file){ 0 };
}

int event_file_append(struct event_file *into, const struct event_file *later)
{
	if (!later->size)
		return 0;
	if (later->size > EVENT_FILE_MAX_BYTES - into->size)
		return -E2BIG;

	uint8_t *bytes = realloc(into->bytes, into->size + later->size);
	if (!bytes)
		return -ENOMEM;
	memcpy(bytes + into->size, later->bytes, later->size);
	*into = (struct event_file){ bytes, into->size + later->size };
	return 0;
}

int event_file_thin(struct event_file *file, size_t count)
{
	static const struct event_query spans = { .types = 1 << EVENT_WAIT | 1 << EVENT_RUN,
						  .skips_sampled_waits = true };
	CLEANUP(events_free) struct events *events = NULL;
	struct event_file thin;

	if (!file->size)
		return 0;
	int err = events_new(&events) ?: event_file_decode(file, &spans, events, NULL) ?: events_finish(events);
	if (err)
		return err;

	int64_t threshold_ns = events_keep_longest(events, count);
	if (threshold_ns < 0)
		return (int)threshold_ns;
	ARRAY_FOREACH(coverage, events->coverage)
		coverage->threshold_ns = MAX(coverage->threshold_ns, (uint64_t)threshold_ns);
	err = events_finish(events) ?: event_file_encode(events, &thin);
	if (err)
		return err;

	event_file_release(file);
	*file = thin;
	return 0;
}
