/* The input is a Python process's memory: it is walked, and the record spliced and decoded. It is then tried as a
 * record, as an object with attributes, and as a line table. */
#include <string.h>

#include "base/cleanup.h"
#include "runtime/python/attributes.h"
#include "runtime/python/lines.h"
#include "runtime/python/splice.h"

struct memory {
	struct target_reader reader;
	const uint8_t *bytes;
	size_t size;
	uint8_t *output;
};

#define MEMORY(walk) ((const struct memory *)(uintptr_t)(walk)->context)

/* Addresses wrap around, so that every pointer leads somewhere. */
static int read_memory(const struct memory *memory, void *ret, size_t size, uint64_t address)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)ret)[i] = memory->bytes[(address + i) % memory->size];
	return address % UINT8_MAX == 1;
}

static bool read_target(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	return !read_memory((const struct memory *)reader, ret, size, address);
}

#define PYTHON_READ(walk, destination, size, address) read_memory(MEMORY(walk), destination, size, address)
#define PYTHON_OUTPUT(walk) (MEMORY(walk)->output)
#define PYTHON_PART static
#include "runtime/python/walk.h"

#define NATIVE_FRAMES 8
#define NATIVE_FRAME_BYTES 32
#define SEARCH_STEPS 16
#define FRAME_STEPS 256

static void use_record(struct python_record record, enum python_style style, uint8_t evaluators)
{
	struct splice splice = { .native_is_whole = evaluators & 1 };
	for (uint64_t i = 1; i <= NATIVE_FRAMES; i++)
		if (ARRAY_PUSH(splice.native,
			       (struct splice_native){ i * NATIVE_FRAME_BYTES, (i + 1) * NATIVE_FRAME_BYTES,
						       evaluators >> i & 1 }))
			abort();
	if (python_splice(&splice, style, record))
		abort();

	size_t python_frames = 0;
	ARRAY_FOREACH(frame, splice.result) {
		struct python_code_item code;
		struct python_text text;
		python_frames += frame->type == SPLICE_INTERPRETED;
		if (frame->type == SPLICE_INTERPRETED &&
		    python_record_code(&record, python_frame_of(frame->handle).code, &code)) {
			python_record_text(&record, code.name, &text);
			python_record_text(&record, code.file, &text);
		}
	}
	if (python_frames != splice.frames.count || splice.result.count > splice.result.capacity)
		abort();
	splice_release(&splice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(free) uint8_t *output = malloc(PYTHON_MAX_STACK_BYTES);
	if (size < 2 || !output)
		return 0;

	const struct python_version *version = &python_versions[data[0] % python_version_count];
	struct memory memory = { { .read = read_target }, data, size, output };
	struct python_walk walk = { .process.layout = version->layout, .context = (uintptr_t)&memory };
	read_memory(&memory, &walk.process.code_type, sizeof(walk.process.code_type), sizeof(uint64_t));

	python_begin_search(&walk, walk.process.code_type);
	for (size_t step = 0; step < SEARCH_STEPS && python_search_step(&walk);)
		step++;
	python_begin_frames(&walk);
	for (size_t step = 0; step < FRAME_STEPS && python_frame_step(&walk);)
		step++;

	use_record(python_record_of(output, python_finish(&walk)), version->layout.style, data[1]);
	use_record(python_record_of(data, size), version->layout.style, data[1]);
	struct python_text text;
	python_read_text_attribute(&memory.reader, &walk.process, version, walk.process.code_type, "", &text);
	python_lines_find(version->line_format, reader_of(data, size), data[0], data[1]);
	return 0;
}
