#include "runtime/python/names.h"

#include <string.h>

#include "base/text.h"
#include "runtime/cache.h"
#include "runtime/python/interpreter.h"
#include "runtime/python/lines.h"

/* The first argument is not always `self`: it may have been moved to a cell, or assigned to. */
#define MAX_ATTEMPTS 4

enum {
	KEY_ADDRESS,
	KEY_NAME,
	KEY_FILE,
	KEY_POSITION, /* the code's first line, and above it the instruction */
};

struct recorded_frame {
	const struct python_record *record;
	struct python_frame_item item;
};

/* What has been read from the process about a code object. */
struct details {
	unsigned attempts;
	bool has_line_table;
	struct python_text method_name; /* or empty */
	size_t line_table_bytes;
	uint8_t line_table[];
};

int python_names_add(struct runtime_stack *stack, struct runtime_instance *instance, const struct python_record *record,
		     struct python_frame_item frame)
{
	struct python_code_item code;
	struct runtime_key key = { 0 };

	if (python_record_code(record, frame.code, &code)) {
		/* Since 3.13, what checks the result of an __init__ that was called without leaving the evaluator. */
		if (!code.first_line && code.name == code.file)
			return 0;

		uint64_t instruction = instance->options->lines ? (uint32_t)frame.instruction : 0;
		key.words[KEY_ADDRESS] = code.address;
		key.words[KEY_NAME] = python_record_text_hash(record, code.name);
		key.words[KEY_FILE] = python_record_text_hash(record, code.file);
		key.words[KEY_POSITION] = instruction << 32 | (uint32_t)code.first_line;
	}
	return runtime_stack_add_key(stack, instance, NULL, &key, &(struct recorded_frame){ record, frame });
}

static bool wants_method(const struct python_code *code, const struct details *details)
{
	return code->item.argument_type && code->name.utf8[0] != '<' && !details->method_name.utf8[0];
}

static bool wants_more(const struct runtime_instance *instance, const struct python_code *code,
		       const struct details *details)
{
	return details->attempts < MAX_ATTEMPTS &&
	       (wants_method(code, details) || (instance->options->lines && !details->has_line_table));
}

/* What is known, and what can be read now. NULL without memory. */
static struct details *read_details(struct runtime_instance *instance, const struct python_code *code,
				    const struct details *known)
{
	const struct python_file *file = &((const struct python_interpreter *)instance->state)->file;
	CLEANUP(free) uint8_t *table = NULL;
	size_t table_bytes = known->line_table_bytes;

	if (instance->options->lines && !known->has_line_table)
		python_read_line_table(instance->memory, &file->process, file->version, code, &table, &table_bytes);
	struct details *details = cache_entry_new(sizeof(*details) + table_bytes);
	if (!details)
		return NULL;

	*details = *known;
	details->has_line_table |= table != NULL;
	details->line_table_bytes = table_bytes;
	memcpy(details->line_table, table ?: known->line_table, table_bytes);
	if (wants_method(code, known) &&
	    !python_read_method_name(instance->memory, &file->process, file->version, code, &details->method_name))
		details->method_name.utf8[0] = '\0';

	/* A process that has ended says nothing about its forks, which share these details. */
	details->attempts += target_read_word(instance->memory, file->process.code_type) != 0;
	return details;
}

void python_names_find(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
		       struct runtime_namer *namer)
{
	static const struct details nothing;
	const struct python_version *version = ((const struct python_interpreter *)instance->state)->file.version;
	const struct recorded_frame *frame = context;
	struct python_code code;

	if (!python_record_code(frame->record, frame->item.code, &code.item) ||
	    !python_record_text(frame->record, code.item.name, &code.name)) {
		runtime_namer_add(namer, "[unknown]", NULL, 0);
		return;
	}
	if (!python_record_text(frame->record, code.item.file, &code.file))
		code.file = (struct python_text){ "?" };

	struct runtime_key code_key = *key;
	code_key.words[KEY_POSITION] = code.item.first_line;
	CLEANUP(cache_entry_drop) struct details *known = runtime_recall(instance, &code_key);
	CLEANUP(cache_entry_drop) struct details *read = NULL;
	if (wants_more(instance, &code, known ?: &nothing) && process_is_alive(instance->process))
		read = read_details(instance, &code, known ?: &nothing);
	if (read)
		runtime_remember(instance, &code_key, read);

	const struct details *details = read ?: known ?: &nothing;
	/* A frame that is just starting has no first argument yet. */
	bool may_be_method = version->layout.frame_locals && code.name.utf8[0] != '<';
	if (wants_more(instance, &code, details) || (may_be_method && !code.item.argument_type))
		runtime_namer_set_provisional(namer);

	char function[2 * sizeof(struct python_text) + sizeof(" ()")];
	snprintf(function, sizeof(function), "%s (%s)",
		 details->method_name.utf8[0] ? details->method_name.utf8 : code.name.utf8,
		 text_base_name(code.file.utf8));
	uint32_t line = details->has_line_table
				? python_lines_find(version->line_format,
						    reader_of(details->line_table, details->line_table_bytes),
						    code.item.first_line, frame->item.instruction)
				: 0;
	runtime_namer_add(namer, function, code.file.utf8, line);
}
