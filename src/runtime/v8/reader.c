#include "runtime/v8/reader.h"

#include <string.h>

#define READER(walk) ((struct v8_reader *)(uintptr_t)(walk)->context)
#define V8_READ(walk, destination, size, address) (!v8_reader_read(READER(walk), address, destination, size))
#define V8_OUTPUT(walk) ((uint8_t *)READER(walk)->output)
#define V8_PART static
#include "runtime/v8/walk.h"

void v8_reader_init(struct v8_reader *reader, struct target_reader *memory, const struct v8_layout *layout,
		    size_t max_reads)
{
	reader->memory = memory;
	reader->reads_left = max_reads;
	reader->walk = (struct v8_walk){ .layout = *layout, .context = (uintptr_t)reader };
}

void v8_reader_begin(struct v8_reader *reader, uint32_t tid)
{
	v8_begin(&reader->walk, tid);
}

struct v8_record v8_reader_record(const struct v8_reader *reader)
{
	return v8_record_of(reader->output, reader->walk.record_bytes);
}

bool v8_reader_note_frame(struct v8_reader *reader, uint32_t where, uint64_t closure)
{
	return v8_note_frame(&reader->walk, where, closure);
}

bool v8_reader_add_frame(struct v8_reader *reader, uint32_t where, uint64_t shared)
{
	return v8_add_frame(&reader->walk, where, shared);
}

void v8_reader_note_code(struct v8_reader *reader, uint64_t address)
{
	v8_note_code(&reader->walk, address);
}

uint32_t v8_reader_hash_code(struct v8_reader *reader, uint64_t address)
{
	return v8_hash_code(&reader->walk, address);
}

bool v8_reader_read(struct v8_reader *reader, uint64_t address, void *ret, size_t size)
{
	if (!reader->reads_left)
		return false;
	reader->reads_left--;
	return target_read(reader->memory, address, ret, size);
}

uint64_t v8_reader_field(struct v8_reader *reader, uint64_t object, uint64_t offset)
{
	return v8_field(&reader->walk, object, offset);
}

int v8_reader_type(struct v8_reader *reader, uint64_t object)
{
	return v8_open(&reader->walk, object, V8_WORD);
}

bool v8_reader_find_characters(struct v8_reader *reader, uint64_t string, struct v8_string *ret)
{
	struct v8_string *rest = &reader->walk.string;

	/* A joined string that has been made flat has an empty second half. */
	*ret = (struct v8_string){ .character_bytes = 1 };
	v8_string_begin(rest, string);
	for (int step = 0; step < V8_MAX_STRING_STEPS && rest->pending_count; step++) {
		int found = v8_string_step(&reader->walk);
		if (found == V8_FAILED || (found && rest->length && ret->length))
			return false;
		if (found && rest->length)
			*ret = *rest;
	}
	return !rest->pending_count;
}
