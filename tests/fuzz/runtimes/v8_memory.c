/* The input is a V8 heap: functions, code and a script are read from it. It is then tried as a record of notes. */
#include <string.h>

#include "base/cleanup.h"
#include "runtime/v8/code.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/maglev.h"

#define MAX_READS 400
#define FRAMES 4
#define BASE (UINT64_C(1) << 40)

enum type {
	TYPE_SHARED = 128,
	TYPE_SCOPE,
	TYPE_SCRIPT,
	TYPE_DEBUG_INFO,
	TYPE_CODE,
	TYPE_STREAM,
	TYPE_LIMIT,
};

struct memory {
	struct target_reader reader;
	const uint8_t *bytes;
	size_t size;
};

/* Each byte of the input stands for a word, and they repeat. Most words are then pointers that lead somewhere. */
static uint64_t word_at(const struct memory *memory, uint64_t address)
{
	uint64_t byte = memory->bytes[address / V8_WORD % memory->size];
	return byte % 4 ? BASE + byte * V8_WORD + V8_TAG : byte / 4 << V8_INTEGER_SHIFT;
}

static bool read_target(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	const struct memory *memory = (const struct memory *)reader;

	/* Only a type has two bytes. */
	if (size == sizeof(uint16_t)) {
		uint8_t byte = memory->bytes[address % memory->size];
		uint16_t type = byte < TYPE_SHARED ? byte : TYPE_SHARED + byte % (TYPE_LIMIT - TYPE_SHARED);
		memcpy(ret, &type, size);
		return true;
	}
	for (size_t done = 0; done < size; done += V8_WORD) {
		uint64_t word = word_at(memory, address + done);
		memcpy((char *)ret + done, &word, MIN(size - done, sizeof(word)));
	}
	return size <= 4 * KIB && address % UINT8_MAX != 1;
}

static void use_record(struct v8_record record)
{
	struct v8_function function;
	struct v8_text text;

	for (struct v8_note note; v8_record_next(&record, &note);) {
		if (note.type != V8_ITEM_FRAME || !v8_record_function(&record, note.frame.function, &function))
			continue;
		v8_record_text(&record, function.item.name, &text);
		v8_record_text(&record, function.script.name, &text);
		v8_record_text_hash(&record, function.item.name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(free) struct v8_reader *reader = malloc(sizeof(*reader));
	if (!size || !reader)
		return 0;

	bool is_new = data[0] & 1;
	struct memory memory = { { .read = read_target }, data, size };
	struct v8_layout layout = { TYPE_SHARED, TYPE_SCOPE, TYPE_SCRIPT,      TYPE_DEBUG_INFO, 24, 16, 32, 52,
				    16,          64,         is_new ? 48 : 32, is_new ? 32 : 0 };
	struct v8_code_layout code = { TYPE_CODE, is_new ? TYPE_STREAM : 0, 8, 52, 52, 40, 2, 7, 1, is_new };
	v8_reader_init(reader, &memory.reader, &layout, MAX_READS);

	v8_reader_begin(reader, 1);
	for (uint64_t i = 0; i < FRAMES; i++)
		v8_reader_note_frame(reader, i, word_at(&memory, i * V8_WORD));
	use_record(v8_reader_record(reader));

	uint64_t pc = BASE + size;
	v8_reader_begin(reader, 1);
	v8_code_read(reader, &code, (struct v8_address){ pc, v8_reader_hash_code(reader, pc), is_new });
	use_record(v8_reader_record(reader));

	struct v8_script_item script = { .address = word_at(&memory, 0) };
	struct v8_lines lines;
	script.id = v8_integer(v8_reader_field(reader, script.address, layout.script_id));
	v8_lines_read(reader, &script, &lines);
	free(lines.starts.items);

	use_record(v8_record_of(data, size));
	v8_code_find_position(reader_of(data, size), 1 + is_new, data[0]);
	v8_maglev_find_exit(reader_of(data, size), data[0]);
	v8_maglev_read_frames(reader_of(data, size), data[0], (struct v8_maglev_frame[V8_MAGLEV_MAX_FRAMES]){ 0 });
	return 0;
}
