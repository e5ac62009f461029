/* What the daemon reads from a live heap, each as one job for a worker, since its small reads lie on many pages. All of
 * these block. Results are entries of runtime/cache.h. */
#pragma once

#include "base/rate_limit.h"
#include "runtime/runtime.h"
#include "runtime/v8/file.h"

struct v8_process {
	struct v8_file file;
	/* Of the time that its code and its sources take to read. */
	struct rate_limit reading;
};

/* What is at one address in compiled code. */
struct v8_place {
	enum v8_code_kind kind;
	uint32_t record_bytes;
	uint32_t record[]; /* see v8_code_read() */
};

static inline struct v8_record v8_place_record(const struct v8_place *place)
{
	return v8_record_of(place->record, place->record_bytes);
}

struct v8_frame {
	/* The frame pointer and the JSFunction, if it has the shape of a JavaScript frame. Else 0. */
	uint64_t fp;
	uint64_t closure;
	/* In compiled code that may have a place. Else pc is 0. */
	struct v8_address address;
	/* From the notes; see v8_record_function(). */
	uint16_t function;
	/* NULL if it is not known. The frame holds a reference. */
	struct v8_place *place;
};

/* The notes that BPF would have made, for a thread that is still asleep. NULL if they cannot be read. */
struct v8_place *v8_heap_read_sleeper(struct runtime_instance *instance, uint32_t tid, const struct v8_frame *frames,
				      size_t count);

/* Sets the places of the frames that have a hash of their code. */
void v8_heap_find_places(struct runtime_instance *instance, uint32_t tid, struct v8_frame *frames, size_t count);

/* The line of a position, from 1. 0 if it will never be known, and -EAGAIN if it is not known now. */
int v8_heap_find_line(struct runtime_instance *instance, const struct v8_record *record,
		      const struct v8_script_item *script, int32_t position);
