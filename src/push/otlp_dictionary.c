#include "push/otlp_dictionary.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

/* An entry's tag and length. */
#define ENTRY_OVERHEAD 5
#define MAX_LINES 64

/* Values of profile.frame.type. A frame of a script names its file. */
static const struct frame_kind {
	const char *text;
	const char *type;
} script_endings[] = {
	{ ".py)", "cpython" }, { ".rb)", "ruby" },  { ".php)", "php" },  { ".pm)", "perl" }, { ".pl)", "perl" },
	{ ".js)", "v8js" },    { ".mjs)", "v8js" }, { ".cjs)", "v8js" }, { ".ts)", "v8js" },
};

/* Other generated code is told by the runtime that calls it. */
static const struct frame_kind runtime_files[] = {
	{ "libjvm.", "jvm" },   { "libcoreclr.", "dotnet" }, { "beam.", "beam" },        { "node", "v8js" },
	{ "libnode.", "v8js" }, { "python", "cpython" },     { "libpython", "cpython" },
};

void otlp_dictionary_release(struct otlp_dictionary *dictionary)
{
	for (enum otlp_table table = 0; table < OTLP_TABLE_COUNT; table++)
		intern_release(&dictionary->tables[table]);
	free(dictionary->scratch.items);
	free(dictionary->locations.items);
	*dictionary = (struct otlp_dictionary){ 0 };
}

int otlp_append(otlp_bytes *bytes, const void *message)
{
	if (ARRAY_RESERVE(*bytes, protobuf_c_message_get_packed_size(message) + 1))
		return -ENOMEM;
	bytes->count += protobuf_c_message_pack(message, bytes->items + bytes->count);
	return 0;
}

static int32_t add_bytes(struct otlp_dictionary *dictionary, enum otlp_table table, const void *bytes, size_t size)
{
	struct intern *entries = &dictionary->tables[table];
	size_t count = intern_count(entries);
	uint32_t index = 0;

	if ((!count && intern_add(entries, "", 0, &index)) || intern_add(entries, bytes, size, &index)) {
		dictionary->error = -ENOMEM;
		return 0;
	}
	dictionary->size += (intern_count(entries) - count) * ENTRY_OVERHEAD + (index >= count ? size : 0);
	return (int32_t)index;
}

static int32_t add_message(struct otlp_dictionary *dictionary, enum otlp_table table, const void *message)
{
	dictionary->scratch.count = 0;
	dictionary->error = dictionary->error ?: otlp_append(&dictionary->scratch, message);
	return dictionary->error ? 0
				 : add_bytes(dictionary, table, dictionary->scratch.items, dictionary->scratch.count);
}

int32_t otlp_string(struct otlp_dictionary *dictionary, const char *text)
{
	return add_bytes(dictionary, OTLP_STRINGS, text, strlen(text));
}

Otlp__AnyValue otlp_value(const char *text, bool is_number)
{
	Otlp__AnyValue value = OTLP__ANY_VALUE__INIT;
	uint64_t number = 0;

	if (is_number && !units_parse_count(text, &number) && number <= INT64_MAX) {
		value.value_case = OTLP__ANY_VALUE__VALUE_INT_VALUE;
		value.int_value = (int64_t)number;
	} else {
		value.value_case = OTLP__ANY_VALUE__VALUE_STRING_VALUE;
		value.string_value = (char *)text;
	}
	return value;
}

int32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, Otlp__AnyValue value)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;

	attribute.key = otlp_string(dictionary, key);
	attribute.value = &value;
	return add_message(dictionary, OTLP_ATTRIBUTES, &attribute);
}

static int32_t add_mapping(struct otlp_dictionary *dictionary, const struct frame *frame)
{
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	int32_t build_id = 0;

	if (!frame->module[0])
		return 0;
	/* Addresses are offsets in the file, as if all of it were mapped at 0. */
	mapping.memory_limit = UINT64_MAX;
	mapping.filename = otlp_string(dictionary, frame->module);
	if (frame->build_id[0]) {
		build_id = otlp_attribute(dictionary, "process.executable.build_id.gnu",
					  otlp_value(frame->build_id, false));
		mapping.n_attributes = 1;
		mapping.attributes = &build_id;
	}
	return add_message(dictionary, OTLP_MAPPINGS, &mapping);
}

/* What the native frames of a stack say of the others. */
struct stack_runtime {
	const char *generated_type;
	const char *go_module;
};

static struct stack_runtime find_runtime(const struct profile *profile, struct stack stack)
{
	struct stack_runtime runtime = { .generated_type = "native" };

	for (size_t i = 0; i < stack.depth; i++) {
		struct frame frame = profile_frame(profile, stack.frames[i]);
		if (frame.type == FRAME_USER && text_starts_with(frame.name, "runtime."))
			runtime.go_module = frame.module;
		for (size_t j = 0; j < LENGTH(runtime_files); j++)
			if (text_starts_with(text_base_name(frame.module), runtime_files[j].text))
				runtime.generated_type = runtime_files[j].type;
	}
	return runtime;
}

static const char *type_of(const struct frame *frame, const struct stack_runtime *runtime)
{
	if (frame->type == FRAME_KERNEL)
		return "kernel";
	if (frame->type != FRAME_JIT)
		return frame->type != FRAME_MARKER && runtime->go_module &&
				       strcmp(frame->module, runtime->go_module) == 0
			       ? "go"
			       : "native";
	for (size_t i = 0; i < LENGTH(script_endings); i++)
		if (text_ends_with(frame->name, script_endings[i].text))
			return script_endings[i].type;
	return runtime->generated_type;
}

/* `frames` is a frame and those inlined into it. */
static int32_t add_location(struct otlp_dictionary *dictionary, const struct profile *profile, const uint32_t *frames,
			    size_t count, const struct stack_runtime *runtime)
{
	struct frame outer = profile_frame(profile, frames[0]);
	Otlp__Line lines[MAX_LINES], *line_pointers[MAX_LINES];
	Otlp__Location location = OTLP__LOCATION__INIT;
	int32_t type = otlp_attribute(dictionary, "profile.frame.type", otlp_value(type_of(&outer, runtime), false));

	for (size_t i = 0; i < count; i++) {
		struct frame frame = profile_frame(profile, frames[count - 1 - i]);
		Otlp__Function function = OTLP__FUNCTION__INIT;
		function.name = otlp_string(dictionary, frame.name);
		function.filename = otlp_string(dictionary, frame.file);
		otlp__line__init(&lines[i]);
		lines[i].function = add_message(dictionary, OTLP_FUNCTIONS, &function);
		lines[i].line = frame.line;
		line_pointers[i] = &lines[i];
	}
	location.mapping = add_mapping(dictionary, &outer);
	location.address = outer.address;
	location.n_lines = count;
	location.lines = line_pointers;
	location.n_attributes = 1;
	location.attributes = &type;
	return add_message(dictionary, OTLP_LOCATIONS, &location);
}

int32_t otlp_stack(struct otlp_dictionary *dictionary, const struct profile *profile, uint32_t id)
{
	struct stack stack = profile_stack(profile, id);
	struct stack_runtime runtime = find_runtime(profile, stack);
	Otlp__Stack message = OTLP__STACK__INIT;

	dictionary->locations.count = 0;
	for (size_t end = stack.depth, start; end && !dictionary->error; end = start) {
		start = end - 1;
		while (start && end - start < MAX_LINES &&
		       profile_frame(profile, stack.frames[start]).type == FRAME_INLINED)
			start--;
		int32_t location = add_location(dictionary, profile, stack.frames + start, end - start, &runtime);
		dictionary->error = dictionary->error ?: ARRAY_PUSH(dictionary->locations, location);
	}
	message.n_locations = dictionary->locations.count;
	message.locations = dictionary->locations.items;
	return add_message(dictionary, OTLP_STACKS, &message);
}

int otlp_dictionary_pack(struct otlp_dictionary *dictionary, otlp_bytes *bytes)
{
	Otlp__Dictionary part = OTLP__DICTIONARY__INIT;
	ProtobufCBinaryData entry;
	size_t *const counts[OTLP_TABLE_COUNT] = { &part.n_mappings, &part.n_locations, &part.n_functions,
						   &part.n_links,    &part.n_strings,   &part.n_attributes,
						   &part.n_stacks };
	int err = 0;

	part.mappings = part.locations = part.functions = part.links = part.strings = part.attributes = part.stacks =
		&entry;
	for (enum otlp_table table = 0; table < OTLP_TABLE_COUNT; table++) {
		const struct intern *entries = &dictionary->tables[table];
		add_bytes(dictionary, table, "", 0);
		*counts[table] = 1;
		for (size_t i = 0; i < intern_count(entries) && !err; i++) {
			entry = (ProtobufCBinaryData){ intern_size(entries, i), (uint8_t *)intern_get(entries, i) };
			err = otlp_append(bytes, &part);
		}
		*counts[table] = 0;
	}
	return dictionary->error ?: err;
}
