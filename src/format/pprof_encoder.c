#include "format/pprof_encoder.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "format/pprof_terms.h"
#include "pprof.pb-c.h"

#define MAX_VALUES 2
#define TIME_LABELS 2
/* Addresses are offsets in their files, so every mapping starts at 0 and must only be long enough. */
#define MAPPING_LIMIT (UINT64_C(1) << 48)

void pprof_encoder_release(struct pprof_encoder *encoder)
{
	free(encoder->bytes.items);
	intern_release(&encoder->strings);
	intern_release(&encoder->mappings);
	intern_release(&encoder->functions);
	intern_release(&encoder->locations);
	free(encoder->stack.items);
	free(encoder->text.items);
	*encoder = (struct pprof_encoder){ 0 };
}

/* The first error is kept, and what follows it is thrown away, so the steps need no checks of their own. */
static bool failed(struct pprof_encoder *encoder, int err)
{
	if (!encoder->error)
		encoder->error = err;
	return encoder->error;
}

/* Messages laid end to end are read as one, with their repeated fields joined. */
static void emit(struct pprof_encoder *encoder, Pb__Profile *message)
{
	message->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__profile__descriptor);
	size_t size = pb__profile__get_packed_size(message);
	if (size && !failed(encoder, ARRAY_RESERVE(encoder->bytes, size)))
		encoder->bytes.count += pb__profile__pack(message, encoder->bytes.items + encoder->bytes.count);
}

/* Whether the key is new, and so has yet to be written. */
static bool number(struct pprof_encoder *encoder, struct intern *known, const void *key, size_t size, uint32_t *ret)
{
	size_t count = intern_count(known);
	return !failed(encoder, intern_add(known, key, size, ret)) && *ret == count;
}

static int64_t string_index(struct pprof_encoder *encoder, const char *text)
{
	ProtobufCBinaryData bytes = { strlen(text), (uint8_t *)text };
	uint32_t index = 0;

	if (number(encoder, &encoder->strings, text, bytes.len, &index))
		emit(encoder, &(Pb__Profile){ .n_string_table = 1, .string_table = &bytes });
	return index;
}

static uint64_t mapping_id(struct pprof_encoder *encoder, const struct frame *frame)
{
	Pb__Mapping mapping = PB__MAPPING__INIT;
	uint32_t index = 0;

	if (!frame->module[0] && !frame->build_id[0])
		return 0;
	mapping.filename = string_index(encoder, frame->module);
	mapping.build_id = string_index(encoder, frame->build_id);
	int64_t key[] = { mapping.filename, mapping.build_id };
	if (number(encoder, &encoder->mappings, key, sizeof(key), &index)) {
		mapping.id = index + 1;
		mapping.memory_limit = MAPPING_LIMIT;
		mapping.has_functions = mapping.has_inline_frames = true;
		mapping.has_filenames = mapping.has_line_numbers = profile_description(encoder->profile)->lines;
		emit(encoder, &(Pb__Profile){ .n_mapping = 1, .mapping = &(Pb__Mapping *){ &mapping } });
	}
	return index + 1;
}

/* pprof has no frame types. The name with its suffix goes where a mangled name would, which tools do not show. */
static int64_t system_name_index(struct pprof_encoder *encoder, const struct frame *frame)
{
	const char *suffix = frame_suffix(frame->type);

	if (!suffix[0] || failed(encoder, ARRAY_RESERVE(encoder->text, strlen(frame->name) + strlen(suffix) + 1)))
		return 0;
	stpcpy(stpcpy(encoder->text.items, frame->name), suffix);
	return string_index(encoder, encoder->text.items);
}

static uint64_t function_id(struct pprof_encoder *encoder, const struct frame *frame, bool is_inlined_by_position)
{
	Pb__Function function = PB__FUNCTION__INIT;
	uint32_t index = 0;

	function.name = string_index(encoder, frame->name);
	function.system_name = is_inlined_by_position ? 0 : system_name_index(encoder, frame);
	function.filename = string_index(encoder, frame->file);
	int64_t key[] = { function.name, function.system_name, function.filename };
	if (number(encoder, &encoder->functions, key, sizeof(key), &index)) {
		function.id = index + 1;
		emit(encoder, &(Pb__Profile){ .n_function = 1, .function = &(Pb__Function *){ &function } });
	}
	return index + 1;
}

/* `frames` is a frame and those inlined into it. */
static uint64_t location_id(struct pprof_encoder *encoder, const uint32_t *frames, size_t count)
{
	Pb__Location location = PB__LOCATION__INIT;
	uint32_t index = 0;

	if (!number(encoder, &encoder->locations, frames, count * sizeof(*frames), &index))
		return index + 1;

	CLEANUP(free) Pb__Line *lines = calloc(count, sizeof(*lines));
	CLEANUP(free) Pb__Line **pointers = calloc(count, sizeof(Pb__Line *));
	if (!lines || !pointers)
		return failed(encoder, -ENOMEM);
	for (size_t i = 0; i < count; i++) {
		struct frame frame = profile_frame(encoder->profile, frames[i]);
		pb__line__init(&lines[i]);
		lines[i].function_id = function_id(encoder, &frame, i > 0);
		lines[i].line = frame.line;
		pointers[count - 1 - i] = &lines[i];
	}

	struct frame holder = profile_frame(encoder->profile, frames[0]);
	location.id = index + 1;
	location.mapping_id = mapping_id(encoder, &holder);
	location.address = holder.address;
	location.n_line = count;
	location.line = pointers;
	emit(encoder, &(Pb__Profile){ .n_location = 1, .location = &(Pb__Location *){ &location } });
	return location.id;
}

static void locate_stack(struct pprof_encoder *encoder, uint32_t id)
{
	struct stack stack = profile_stack(encoder->profile, id);

	encoder->stack_id = id;
	encoder->stack.count = 0;
	if (failed(encoder, ARRAY_RESERVE(encoder->stack, stack.depth)))
		return;
	for (size_t end = stack.depth; end;) {
		size_t start = end - 1;
		while (start && profile_frame(encoder->profile, stack.frames[start]).type == FRAME_INLINED)
			start--;
		encoder->stack.items[encoder->stack.count++] = location_id(encoder, stack.frames + start, end - start);
		end = start;
	}
}

/* What a weight is multiplied by to give pprof's value, and the value's type. */
struct measure {
	long double factor;
	char type[DESCRIPTION_TEXT_SIZE];
	const char *unit;
};

static struct measure main_measure(const struct description *description)
{
	struct measure measure = { .factor = description_ns_per_weight(description), .unit = "nanoseconds" };
	const char *type = description->kind ? kind_info(description->kind)->pprof_type : "time";
	bool is_time = measure.factor > 0;

	if (!is_time) {
		measure.factor = 1.0L / description_weight_per_unit(description);
		measure.unit = description->unit == UNIT_BYTES ? "bytes" : "count";
	}
	if (!is_time && (description->unit == UNIT_SAMPLES || description->unit == UNIT_UNKNOWN))
		type = "samples";
	else if (description->is_level && description->kind)
		type = "inuse_space";
	else if (description->event[0] && (description->kind == KIND_EVENT || !description->kind))
		type = description->event;
	else if (!is_time && !description->kind)
		type = description->unit == UNIT_BYTES ? "space" : "events";

	/* Stores of profiles take little else in a type's name. */
	description_set_text(measure.type, type);
	for (char *letter = measure.type; *letter; letter++)
		if (!isalnum((unsigned char)*letter))
			*letter = '_';
	return measure;
}

static bool has_sample_counts_too(const struct description *description)
{
	return description->unit == UNIT_SAMPLES && !description->decimals &&
	       description_ns_per_weight(description) > 0;
}

static Pb__ValueType value_type(struct pprof_encoder *encoder, const char *type, const char *unit)
{
	Pb__ValueType value = PB__VALUE_TYPE__INIT;
	value.type = string_index(encoder, type);
	value.unit = string_index(encoder, unit);
	return value;
}

static void emit_comment(struct pprof_encoder *encoder, const char *text)
{
	if (text[0])
		emit(encoder, &(Pb__Profile){ .n_comment = 1, .comment = &(int64_t){ string_index(encoder, text) } });
}

int pprof_encoder_start(struct pprof_encoder *encoder, const struct profile *profile, uint64_t delay_ns,
			struct pprof_period_type period_type)
{
	const struct description *description = profile_description(profile);
	struct measure measure = main_measure(description);
	struct pprof_comment comment;

	pprof_encoder_release(encoder);
	encoder->profile = profile;
	encoder->stack_id = UINT32_MAX;
	encoder->factor = measure.factor;
	string_index(encoder, "");

	Pb__ValueType type = value_type(encoder, measure.type, measure.unit);
	Pb__Profile header = { .n_sample_type = 1,
			       .sample_type = &(Pb__ValueType *){ &type },
			       .time_nanos = (int64_t)(description->start_ns + delay_ns),
			       .duration_nanos = (int64_t)description->duration_ns,
			       .period_type = &type,
			       .period = (int64_t)MAX(description->period_events, 1) };
	/* As in Go's heap profiles, by which stores of profiles know the kind. */
	if (description->is_level && description->kind)
		period_type = (struct pprof_period_type){ "space", "bytes" };
	Pb__ValueType period = period_type.type ? value_type(encoder, period_type.type, period_type.unit) : type;
	header.period_type = &period;
	if (has_sample_counts_too(description)) {
		Pb__ValueType counts = value_type(encoder, "samples", "count");
		emit(encoder, &(Pb__Profile){ .n_sample_type = 1, .sample_type = &(Pb__ValueType *){ &counts } });
		header.period = (int64_t)measure.factor;
	}
	emit(encoder, &header);

	emit_comment(encoder, description_summary(description).text);
	for (size_t i = 0; pprof_comment_make(description, i, &comment); i++)
		emit_comment(encoder, comment.text);
	return encoder->error;
}

static Pb__Label make_label(struct pprof_encoder *encoder, const char *key, const char *text, uint32_t seconds)
{
	Pb__Label label = PB__LABEL__INIT;

	label.key = string_index(encoder, key);
	label.str = string_index(encoder, text);
	label.num = seconds;
	return label;
}

static size_t make_labels(struct pprof_encoder *encoder, const struct sample *sample, Pb__Label *ret)
{
	struct label labels[PROFILE_MAX_LABELS];
	size_t count = profile_labels(encoder->profile, sample->labels, labels);

	for (size_t i = 0; i < count; i++)
		ret[i] = make_label(encoder, labels[i].key, labels[i].value, 0);
	if (sample->second)
		ret[count++] = make_label(encoder, PPROF_SECOND_LABEL, "", sample->second);
	if (sample->span > 1)
		ret[count++] = make_label(encoder, PPROF_SPAN_LABEL, "", sample->span);
	return count;
}

int pprof_encoder_add(struct pprof_encoder *encoder, const struct sample *sample)
{
	Pb__Label labels[PROFILE_MAX_LABELS + TIME_LABELS], *label_pointers[LENGTH(labels)];
	Pb__Sample message = PB__SAMPLE__INIT;
	int64_t values[MAX_VALUES];

	/* Values are whole numbers: what one sample's fraction leaves over goes to the next. */
	long double exact = sample->weight * encoder->factor + encoder->fraction_left, value = roundl(exact);
	if (value > INT64_MAX)
		return -EOVERFLOW;
	encoder->fraction_left = exact - value;
	if (value <= 0)
		return 0;
	if (has_sample_counts_too(profile_description(encoder->profile)))
		values[message.n_value++] = (int64_t)sample->weight;
	values[message.n_value++] = (int64_t)value;
	message.value = values;
	message.waits = sample->waits;
	message.longest_wait_us = sample->longest_us;

	if (sample->stack != encoder->stack_id)
		locate_stack(encoder, sample->stack);
	message.n_location_id = encoder->stack.count;
	message.location_id = encoder->stack.items;
	message.n_label = make_labels(encoder, sample, labels);
	for (size_t i = 0; i < message.n_label; i++)
		label_pointers[i] = &labels[i];
	message.label = label_pointers;
	emit(encoder, &(Pb__Profile){ .n_sample = 1, .sample = &(Pb__Sample *){ &message } });
	return encoder->error;
}
