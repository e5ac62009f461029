#include "runtime/v8/lines.h"

#include <errno.h>
#include <stdlib.h>

#include "base/cleanup.h"

#define SCRIPT_SOURCE 8
#define CHUNK_BYTES (64 * KIB)
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

/* 0 unless the script is still at its address. */
static uint64_t find_source(struct v8_reader *reader, const struct v8_script_item *script)
{
	const struct v8_layout *layout = &reader->walk.layout;

	return v8_reader_type(reader, script->address) == layout->script_type &&
			       v8_integer(v8_reader_field(reader, script->address, layout->script_id)) == script->id
		       ? v8_reader_field(reader, script->address, SCRIPT_SOURCE)
		       : 0;
}

static int add_line(struct v8_lines *lines, uint16_t character, uint16_t before, uint32_t position)
{
	if (character == '\n' && before == '\r')
		lines->starts.count--;
	else if (character != '\n' && character != '\r' && character != LINE_SEPARATOR &&
		 character != PARAGRAPH_SEPARATOR)
		return 0;
	return lines->starts.count < V8_MAX_LINES ? ARRAY_PUSH(lines->starts, position + 1) : -ENOTSUP;
}

static int scan(struct v8_reader *reader, const struct v8_string *source, struct v8_lines *lines)
{
	CLEANUP(free) uint16_t *chunk = malloc(CHUNK_BYTES);
	size_t width = source->character_bytes;
	uint16_t before = 0;
	int err = chunk ? 0 : -ENOMEM;

	for (size_t done = 0; !err && done < source->length;) {
		size_t count = MIN(source->length - done, CHUNK_BYTES / width);
		if (!v8_reader_read(reader, source->characters + done * width, chunk, count * width))
			return -ESTALE;

		for (size_t i = 0; !err && i < count; i++, done++) {
			uint16_t character = width == sizeof(*chunk) ? chunk[i] : ((const uint8_t *)chunk)[i];
			err = character <= '\r' || character > UINT8_MAX ? add_line(lines, character, before, done) : 0;
			before = character;
		}
	}
	return err;
}

int v8_lines_read(struct v8_reader *reader, const struct v8_script_item *script, struct v8_lines *ret)
{
	uint64_t string = find_source(reader, script);
	struct v8_string source, afterwards;

	*ret = (struct v8_lines){ 0 };
	if (!string)
		return -ESTALE;
	if (!v8_reader_find_characters(reader, string, &source) ||
	    (size_t)source.length * source.character_bytes > V8_MAX_SOURCE_BYTES) {
		target_forget(reader->memory);
		return find_source(reader, script) == string ? -ENOTSUP : -ESTALE;
	}

	int err = scan(reader, &source, ret);
	target_forget(reader->memory);
	bool has_stayed = v8_reader_find_characters(reader, find_source(reader, script), &afterwards) &&
			  afterwards.characters == source.characters;
	return has_stayed ? err : -ESTALE;
}

size_t v8_lines_find(const uint32_t *starts, size_t count, uint32_t position)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (starts[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
