#include "runtime/python/reader.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

struct target {
	struct target_reader *memory;
	uint8_t *output;
};

#define TARGET(walk) ((const struct target *)(uintptr_t)(walk)->context)
#define PYTHON_READ(walk, destination, size, address) (!target_read(TARGET(walk)->memory, address, destination, size))
#define PYTHON_OUTPUT(walk) (TARGET(walk)->output)
#define PYTHON_PART static
#include "runtime/python/walk.h"

#define NEWEST_THREADS 32
#define MAX_THREADS 65536
#define INDEX_LIFETIME_NS NS_PER_SECOND

#define TYPE_IS_METACLASS (UINT64_C(1) << 31)
#define MAX_BASES 64
#define MAX_ATTRIBUTES 4096

/* Room for two texts and a code item. */
#define CODE_RECORD_BYTES 1024

static int compare_threads(const void *a, const void *b)
{
	uint64_t left = ((const struct python_thread *)a)->id;
	uint64_t right = ((const struct python_thread *)b)->id;
	return (left > right) - (left < right);
}

static void read_index(struct python_walk *walk, struct python_threads *index)
{
	index->threads.count = 0;
	index->read_ns = clock_monotonic_ns();

	/* No thread has this thread pointer, so the search visits them all. */
	uint64_t thread_pointer = walk->thread_pointer;
	python_begin_search(walk, 0);
	for (size_t step = 0; step < MAX_THREADS && python_search_step(walk); step++) {
		struct python_thread thread = { .state = walk->thread };
		thread.id = thread.state ? python_pointer(walk, thread.state + walk->process.layout.thread_id) : 0;
		if (thread.id && ARRAY_PUSH(index->threads, thread))
			break;
	}
	walk->thread_pointer = thread_pointer;
	if (index->threads.count)
		qsort(index->threads.items, index->threads.count, sizeof(struct python_thread), compare_threads);
}

static bool claim_from_index(struct python_walk *walk, const struct python_threads *index)
{
	const struct python_thread *threads = index->threads.items;
	size_t low = 0;
	for (size_t high = index->threads.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (threads[middle].id + PYTHON_MAX_DESCRIPTOR_BYTES < walk->thread_pointer)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < index->threads.count && threads[low].id <= walk->thread_pointer; low++) {
		walk->thread = threads[low].state;
		if (python_claim_thread(walk))
			return true;
	}
	return false;
}

static bool find_thread(struct python_walk *walk, struct python_threads *index)
{
	if (index->threads.count > NEWEST_THREADS && claim_from_index(walk, index))
		return true;

	python_begin_search(walk, walk->thread_pointer);
	for (size_t step = 0; step < NEWEST_THREADS; step++)
		if (!python_search_step(walk))
			return walk->frame;

	if (clock_monotonic_ns() - index->read_ns > INDEX_LIFETIME_NS)
		read_index(walk, index);
	return claim_from_index(walk, index);
}

static size_t read_frames(struct python_walk *walk, bool has_thread)
{
	if (has_thread) {
		python_begin_frames(walk);
		for (size_t step = 0; step < PYTHON_MAX_FRAME_STEPS && python_frame_step(walk);)
			step++;
	}
	return python_finish(walk);
}

size_t python_read_stack(struct target_reader *memory, const struct python_process *process, uint64_t thread_pointer,
			 struct python_threads *index, void *output)
{
	struct target target = { memory, output };
	struct python_walk walk = { .process = *process, .context = (uintptr_t)&target };

	python_begin_search(&walk, thread_pointer);
	return read_frames(&walk, find_thread(&walk, index));
}

void python_read_threads(struct target_reader *memory, const struct python_process *process,
			 struct python_threads *index)
{
	struct target target = { memory, NULL };
	read_index(&(struct python_walk){ .process = *process, .context = (uintptr_t)&target }, index);
}

size_t python_read_state(struct target_reader *memory, const struct python_process *process,
			 struct python_thread thread, void *output)
{
	struct target target = { memory, output };
	struct python_walk walk = { .process = *process, .context = (uintptr_t)&target };

	python_begin_search(&walk, thread.id);
	walk.thread = thread.state;
	return read_frames(&walk, python_claim_thread(&walk));
}

static struct python_record finish_record(struct python_walk *walk)
{
	return python_record_of(PYTHON_OUTPUT(walk), python_finish(walk));
}

static bool has_text(const struct python_record *record, uint16_t at, const struct python_text *expected)
{
	struct python_text text;
	return python_record_text(record, at, &text) && strcmp(text.utf8, expected->utf8) == 0;
}

static bool is_still_there(struct target_reader *memory, const struct python_process *process,
			   const struct python_code *code)
{
	uint64_t output[CODE_RECORD_BYTES / sizeof(uint64_t)];
	struct target target = { memory, (uint8_t *)output };
	struct python_walk walk = { .process = *process, .context = (uintptr_t)&target };
	walk.process.layout.frame_locals = 0;

	uint16_t at = python_add_code(&walk, code->item.address);
	struct python_record record = finish_record(&walk);
	struct python_code_item now;
	return python_record_code(&record, at, &now) && now.first_line == code->item.first_line &&
	       has_text(&record, now.name, &code->name) && has_text(&record, now.file, &code->file);
}

int python_read_line_table(struct target_reader *memory, const struct python_process *process,
			   const struct python_version *version, const struct python_code *code, uint8_t **ret_table,
			   size_t *ret_size)
{
	if (!is_still_there(memory, process, code))
		return -ESTALE;

	uint64_t bytes = target_read_word(memory, code->item.address + version->code_lines);
	size_t size = target_read_word(memory, bytes + version->bytes_size);
	if (size > PYTHON_MAX_LINE_TABLE_BYTES)
		return -EFBIG;

	CLEANUP(free) uint8_t *table = malloc(size + 1);
	if (!table)
		return -ENOMEM;
	if (!bytes || !target_read(memory, bytes + version->bytes_text, table, size))
		return -ESTALE;

	*ret_table = TAKE(table);
	*ret_size = size;
	return 0;
}

bool python_read_string(struct target_reader *memory, const struct python_process *process, uint64_t string,
			struct python_text *ret)
{
	uint64_t output[CODE_RECORD_BYTES / sizeof(uint64_t)];
	struct target target = { memory, (uint8_t *)output };
	struct python_walk walk = { .process = *process, .context = (uintptr_t)&target };

	uint16_t at = python_add_text(&walk, string);
	struct python_record record = finish_record(&walk);
	return python_record_text(&record, at, ret);
}

struct dict_entry {
	uint64_t hash;
	uint64_t key;
	uint64_t value;
};

/* The function with that code among a class's attributes, or 0. */
static uint64_t find_in_class(struct target_reader *memory, const struct python_version *version, uint64_t type,
			      uint64_t code)
{
	uint64_t address =
		target_read_word(memory, target_read_word(memory, type + version->type_dict) + version->dict_keys);
	struct python_old_dict_keys keys;
	if (!target_read(memory, address, &keys, sizeof(keys)) || !keys.entry_count ||
	    keys.entry_count > MAX_ATTRIBUTES)
		return 0;

	CLEANUP(free) struct dict_entry *entries = calloc(keys.entry_count, sizeof(*entries));
	if (!entries || !target_read(memory, address + python_old_entries_offset(&keys), entries,
				     keys.entry_count * sizeof(*entries)))
		return 0;

	/* Names are interned, so the key is the code's own name. */
	uint64_t name = target_read_word(memory, code + version->layout.code_name);
	for (const struct dict_entry *entry = entries; entry < entries + keys.entry_count; entry++) {
		if (entry->key != name)
			continue;

		/* A class method and a property have their function first after the header. */
		uint64_t wrapped =
			target_read_word(memory, entry->value + version->layout.object_type + sizeof(uint64_t));
		if (target_read_word(memory, entry->value + version->function_code) == code)
			return entry->value;
		return target_read_word(memory, wrapped + version->function_code) == code ? wrapped : 0;
	}
	return 0;
}

static uint64_t find_in_bases(struct target_reader *memory, const struct python_version *version, uint64_t type,
			      uint64_t code)
{
	uint64_t bases = target_read_word(memory, type + version->type_mro);
	size_t count = MIN(target_read_word(memory, bases + version->bytes_size), MAX_BASES);
	uint64_t function = 0;

	for (size_t i = 0; i < count && !function; i++)
		function =
			find_in_class(memory, version,
				      target_read_word(memory, bases + version->tuple_items + i * sizeof(type)), code);
	return function;
}

bool python_read_method_name(struct target_reader *memory, const struct python_process *process,
			     const struct python_version *version, const struct python_code *code,
			     struct python_text *ret)
{
	uint64_t function = find_in_bases(memory, version, code->item.argument_type, code->item.address);
	if (!function && (target_read_word(memory, code->item.argument_type + version->type_flags) & TYPE_IS_METACLASS))
		function = find_in_bases(memory, version, code->item.argument, code->item.address);

	return function &&
	       python_read_string(memory, process, target_read_word(memory, function + version->function_name), ret) &&
	       text_ends_with(ret->utf8, code->name.utf8) && is_still_there(memory, process, code);
}
