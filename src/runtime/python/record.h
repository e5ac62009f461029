/* Reads the record of a thread's Python frames (runtime/python/abi.h). Its texts came from the process. */
#pragma once

#include "base/reader.h"
#include "runtime/python/abi.h"

/* A Latin-1 character takes two bytes in UTF-8; no wider one grows by more. */
struct python_text {
	char utf8[2 * PYTHON_MAX_TEXT_BYTES + 1];
};

struct python_record {
	enum python_end end;
	struct reader items;
	uint64_t root_argument;
};

struct python_entry {
	enum python_item_type type; /* PYTHON_ITEM_FRAME or PYTHON_ITEM_CALL */
	struct python_frame_item frame;
	struct python_call_item call;
};

/* One that is malformed has no entries and ends as unreadable. */
struct python_record python_record_of(const void *bytes, size_t size);

/* Leaf first. False at the end. */
bool python_record_next(struct python_record *record, struct python_entry *ret);

bool python_record_code(const struct python_record *record, uint16_t at, struct python_code_item *ret);

/* Equal for equal strings, and quicker than reading one. 0 if it could not be read. */
uint64_t python_record_text_hash(const struct python_record *record, uint16_t at);

/* False if the string could not be read. */
bool python_record_text(const struct python_record *record, uint16_t at, struct python_text *ret);
