/* A window's events as the bytes of its file, whose layout is in docs/files.md. A file is one or more blocks, each
 * complete in itself, so two files laid end to end are the file of both windows. */
#pragma once

#include "base/log.h"
#include "base/units.h"
#include "events/events.h"

#define EVENT_FILE_MAX_BYTES (256 * MIB)

/* A zeroed one is no file. */
struct event_file {
	uint8_t *bytes;
	size_t size;
};

void event_file_release(struct event_file *file);

static inline void event_file_release_cleanup(struct event_file *file)
{
	event_file_release(file);
}

/* The events must be finished and of one host, and have some coverage. -E2BIG if no reader would take so many. */
int event_file_encode(const struct events *events, struct event_file *ret);

/* Adds the file's coverage, and the events that the query takes; it may be NULL. Call events_finish() afterwards.
 * -EBADMSG, with the cause in `problem`, if the file is damaged or of a newer version; `into` then holds a part. */
int event_file_decode(const struct event_file *file, const struct event_query *query, struct events *into,
		      struct problem *problem);

/* Makes `into` the file of both windows. After a failure it is as it was. */
int event_file_append(struct event_file *into, const struct event_file *later);

/* Keeps only the `count` longest stalls and runs, and records the threshold. After a failure it is as it was. */
int event_file_thin(struct event_file *file, size_t count);
