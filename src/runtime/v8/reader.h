/* The walker's steps, for the daemon. They touch the process through a target_reader alone. */
#pragma once

#include "runtime/v8/record.h"
#include "target/reader.h"

struct v8_reader {
	struct target_reader *memory;
	/* Reads fail after this many, which bounds what a hostile heap can cost. */
	size_t reads_left;
	struct v8_walk walk;
	uint32_t output[V8_MAX_RECORD_BYTES / sizeof(uint32_t)];
};

void v8_reader_init(struct v8_reader *reader, struct target_reader *memory, const struct v8_layout *layout,
		    size_t max_reads);

/* Starts a record, and gives what has been added to it since. */
void v8_reader_begin(struct v8_reader *reader, uint32_t tid);
struct v8_record v8_reader_record(const struct v8_reader *reader);

/* These add a frame from its JSFunction, a frame from a SharedFunctionInfo, and the hash of some code. */
bool v8_reader_note_frame(struct v8_reader *reader, uint32_t where, uint64_t closure);
bool v8_reader_add_frame(struct v8_reader *reader, uint32_t where, uint64_t shared);
void v8_reader_note_code(struct v8_reader *reader, uint64_t address);

uint32_t v8_reader_hash_code(struct v8_reader *reader, uint64_t address);

bool v8_reader_read(struct v8_reader *reader, uint64_t address, void *ret, size_t size);
/* 0 if it cannot be read. */
uint64_t v8_reader_field(struct v8_reader *reader, uint64_t object, uint64_t offset);
/* -1 if it is no object. */
int v8_reader_type(struct v8_reader *reader, uint64_t object);

/* Where a string's characters are. False unless they are all in one piece. */
bool v8_reader_find_characters(struct v8_reader *reader, uint64_t string, struct v8_string *ret);
