/* The frames in a walk's record, without those that only seemed to be there. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "runtime/erlang/abi.h"
#include "runtime/script/record.h"
#include "target/reader.h"

#define ERLANG_NAME_BYTES (4 * SCRIPT_MAX_TEXT_BYTES + 64)

struct erlang_record {
	struct script_record items;
	/* Zeroes if the thread is no scheduler, or was not walked. */
	struct erlang_head head;
};

struct erlang_frame {
	/* For runtime/script/record.h. */
	uint64_t handle;
	struct erlang_frame_item item;
};

struct erlang_frames {
	ARRAY(struct erlang_frame) frames;
};

static inline void erlang_frames_release_cleanup(struct erlang_frames *frames)
{
	free(frames->frames.items);
}

/* The walk, for a thread that is asleep. It first tries the thread-local word at walk->search_step, and with
 * may_search the others. Returns the size of the record. */
size_t erlang_walk_sleeper(struct script_walk *walk, bool may_search);

void erlang_record_read(const void *bytes, size_t size, struct erlang_record *ret);

/* The leaf first. `ret` starts zeroed. Returns 0 or -ENOMEM. */
int erlang_record_frames(const struct erlang_record *record, bool is_arm64, struct erlang_frames *ret);

/* As the module's language writes it in a backtrace: lists:map/2, or Enum.map/2. */
void erlang_name_function(const char *module, const char *function, unsigned arity, char ret[ERLANG_NAME_BYTES]);
