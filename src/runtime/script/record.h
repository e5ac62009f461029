/* Reads the record that a walk made. It is checked as it is read, and touches nothing else. */
#pragma once

#include "base/reader.h"
#include "runtime/script/abi.h"
#include "runtime/script/splice.h"

struct script_record {
	enum script_end end;
	bool is_in_fiber;
	struct reader items;
};

/* Each is empty if the frame has none. */
struct script_frame {
	char name[SCRIPT_MAX_TEXT_BYTES + 1];
	char owner[SCRIPT_MAX_TEXT_BYTES + 1];
	char file[SCRIPT_MAX_TEXT_BYTES + 1];
	unsigned flags;
	struct script_place_item place;
};

/* No bytes are a record of no frames. */
struct script_record script_record_of(const void *bytes, size_t size);

/* Replaces the splice's frames and its result. Returns 0 or -ENOMEM. */
int script_record_splice(const struct script_record *record, struct splice *splice);

/* For a handle in that result. */
void script_record_frame(const struct script_record *record, uint64_t handle, struct script_frame *ret);

#define SCRIPT_KEY_WORDS 4

/* Equal for frames that script_record_frame() makes equal, and cheaper than that. */
void script_record_key(const struct script_record *record, uint64_t handle, uint64_t ret[SCRIPT_KEY_WORDS]);
