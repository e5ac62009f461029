/* Reads a record of notes (runtime/v8/abi.h). All in it came from the process. */
#pragma once

#include "base/reader.h"
#include "runtime/v8/abi.h"

#define V8_CUT_MARK "..."

/* A Latin-1 character takes two bytes in UTF-8; no wider one grows by more. */
struct v8_text {
	char utf8[2UL * V8_MAX_TEXT_BYTES + sizeof(V8_CUT_MARK)];
};

struct v8_record {
	uint32_t tid;
	struct reader items;
};

struct v8_note {
	enum v8_item_type type; /* V8_ITEM_FRAME or V8_ITEM_CODE */
	struct v8_frame_item frame;
	struct v8_code_item code;
};

struct v8_function {
	struct v8_function_item item;
	/* Zeroes if it has none. */
	struct v8_script_item script;
};

struct v8_record v8_record_of(const void *bytes, size_t size);

/* In the order in which they were made. False at the end. */
bool v8_record_next(struct v8_record *record, struct v8_note *ret);

bool v8_record_function(const struct v8_record *record, uint16_t at, struct v8_function *ret);

/* Empty for V8_NO_ITEM. */
void v8_record_text(const struct v8_record *record, uint16_t at, struct v8_text *ret);

/* Equal items have equal hashes, and it is quicker than reading the text. */
uint64_t v8_record_text_hash(const struct v8_record *record, uint16_t at);

/* Whether two functions of one thread are the same, wherever the collector has moved them. */
static inline bool v8_function_equals(const struct v8_function *a, const struct v8_function *b)
{
	return a->item.script && b->item.script && a->script.id == b->script.id && a->item.number == b->item.number &&
	       a->item.start == b->item.start;
}
