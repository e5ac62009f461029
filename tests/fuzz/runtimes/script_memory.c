/* The input is the memory of a PHP, Ruby or Perl process: it is walked, and the record spliced and named. It is then
 * tried as a record, and as Ruby's table of lines. */
#include <setjmp.h>
#include <string.h>

#include "runtime/perl/language.h"
#include "runtime/perl/version.h"
#include "runtime/php/language.h"
#include "runtime/php/version.h"
#include "runtime/ruby/language.h"
#include "runtime/ruby/lines.h"
#include "runtime/script/access.h"

#define NATIVE_FRAMES 7
/* A walk may make a hundred thousand, which would leave time for few inputs. */
#define MAX_READS 400
/* Reads fail from then on. Only the search for a thread's state goes on much longer. */
#define MAX_FAILED_READS 100
#define ADDRESS_BASE 0x100000

struct memory {
	struct target_reader reader;
	const uint8_t *bytes;
	size_t size;
	size_t reads;
	jmp_buf *way_out;
};

/* Addresses wrap around, so that every pointer leads somewhere. */
static bool read_memory(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct memory *memory = (struct memory *)reader;
	if (memory->way_out && memory->reads > MAX_READS + MAX_FAILED_READS)
		longjmp(*memory->way_out, 1);
	if (memory->reads++ >= MAX_READS)
		return false;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)ret)[i] = memory->bytes[(address + i) % memory->size];
	return true;
}

static void use_record(const struct script_file *file, struct memory *memory, struct script_record record)
{
	CLEANUP(splice_release) struct splice splice = { .native_is_whole = memory->bytes[1] & 1 };
	size_t frames = 0;

	for (size_t i = 1; i <= NATIVE_FRAMES; i++)
		if (ARRAY_PUSH(splice.native, (struct splice_native){ .is_evaluator = memory->bytes[1] >> i & 1 }))
			abort();
	if (script_record_splice(&record, &splice))
		abort();

	memory->reads = 0;
	ARRAY_FOREACH(result, splice.result) {
		struct script_frame frame;
		char name[SCRIPT_FUNCTION_BYTES];
		uint64_t key[SCRIPT_KEY_WORDS];
		if (result->type != SPLICE_INTERPRETED)
			continue;

		frames++;
		script_record_key(&record, result->handle, key);
		script_record_frame(&record, result->handle, &frame);
		file->language->name_function(&frame, name);
		if (file->language->find_line)
			file->language->find_line(file, &memory->reader, &frame);
	}
	if (frames != splice.frames.count || splice.result.count > splice.result.capacity)
		abort();
}

static struct script_file file_of(uint8_t choice)
{
	const struct script_language *languages[] = { &php_language, &ruby_language, &perl_language };
	struct script_file file = { .language = languages[choice % LENGTH(languages)],
				    .settings.wants_lines = choice & 4 };
	unsigned release = choice >> 4, has_threads = choice >> 3 & 1;

	if (file.language == &php_language) {
		*SCRIPT_OWN(struct php_process, file.settings) =
			(struct php_process){ php_layouts[release % LENGTH(php_layouts)], has_threads };
	} else if (file.language == &ruby_language) {
		const struct ruby_version *version = file.version = &ruby_versions[release % LENGTH(ruby_versions)];
		*SCRIPT_OWN(struct ruby_process, file.settings) =
			(struct ruby_process){ version->layout, sizeof(uint64_t) };
	} else {
		*SCRIPT_OWN(struct perl_process, file.settings) =
			(struct perl_process){ perl_layout_of(PERL_FIRST_RELEASE + release), has_threads, 8, 16 };
	}
	return file;
}

static size_t walk_within_budget(const struct script_file *file, struct script_walk *walk, struct memory *memory)
{
	jmp_buf way_out;
	size_t bytes;

	memory->way_out = &way_out;
	if (setjmp(way_out))
		bytes = 0;
	else
		bytes = file->language->walk(walk);
	memory->way_out = NULL;
	return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t output[RUNTIME_MAX_RECORD_BYTES / sizeof(uint64_t)];
	if (size < 2)
		return 0;

	struct script_file file = file_of(data[0]);
	struct memory memory = { { .read = read_memory }, data, size, 0, NULL };
	struct script_memory access = { &memory.reader, output };
	struct script_walk walk = { .settings = file.settings,
				    .base = ADDRESS_BASE,
				    .thread_pointer = ADDRESS_BASE,
				    .context = (uintptr_t)&access };

	size_t bytes = walk_within_budget(&file, &walk, &memory);
	if (bytes > sizeof(output) || bytes % SCRIPT_ITEM_ALIGNMENT)
		abort();
	use_record(&file, &memory, script_record_of(output, bytes));
	use_record(&file, &memory, script_record_of(data + 2, size - 2));
	memory.reads = 0;
	ruby_read_line(&memory.reader, data[0], data[1] * data[0]);
	return 0;
}
