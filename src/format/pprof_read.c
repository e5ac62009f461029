#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "format/pprof.h"
#include "format/pprof_meaning.h"
#include "format/pprof_terms.h"
#include "profile/rescale.h"

/* A few bytes can name a location of many frames again and again, so the input's size does not bound the work. */
#define MAX_TOTAL_FRAMES 400000000
#define MAX_UNNAMED_BYTES 320

struct decoder {
	struct pprof_tables tables;
	struct pprof_meaning meaning;
	struct profile *profile;
	/* The frames of each location that has been used, root first. */
	ARRAY(uint32_t) location_frames;
	uint64_t total_frames;
	ARRAY(uint32_t) stack;
	/* The previous sample's. The next often differs only in its labels. */
	ARRAY(uint64_t) locations;
	uint32_t stack_id;
	bool has_stack;
	/* Label sets as the file spells them, and the profile's number for each. */
	struct intern label_spellings;
	ARRAY(uint32_t) label_ids;
	struct matcher matcher;
	/* By the profile's number of a label set. */
	ARRAY(bool) is_wanted;
	enum stack_detail detail;
	bool drop_time;
};

static void decoder_release_cleanup(struct decoder *decoder)
{
	pprof_tables_release_cleanup(&decoder->tables);
	profile_free(decoder->profile);
	free(decoder->location_frames.items);
	free(decoder->stack.items);
	free(decoder->locations.items);
	intern_release(&decoder->label_spellings);
	free(decoder->label_ids.items);
	matcher_release_cleanup(&decoder->matcher);
	free(decoder->is_wanted.items);
}

static int place_frame(const struct pprof_tables *tables, const struct pprof_location *location, struct frame *ret)
{
	const Pb__Mapping *mapping = PPROF_FIND(tables, mapping, location->mapping_id);
	struct frame frame = { .module = "", .build_id = "", .address = location->address };

	if (mapping) {
		frame.module = pprof_tables_string(tables, mapping->filename);
		frame.build_id = pprof_tables_string(tables, mapping->build_id);
		if (!frame.module || !frame.build_id)
			return -EBADMSG;
		if (frame.address && frame.address >= mapping->memory_start)
			frame.address += mapping->file_offset - mapping->memory_start;
		if (text_starts_with(frame.module, "[kernel"))
			frame.type = FRAME_KERNEL;
	}
	*ret = frame;
	return 0;
}

/* A frame's type shows in the suffix of its system name, or for markers in the name itself. */
static enum frame_type type_from_names(const char *name, const char *system_name, enum frame_type otherwise)
{
	size_t length = 0;

	enum frame_type type = frame_classify(system_name, strlen(system_name), &length);
	if (frame_suffix(type)[0] && length == strlen(name) && memcmp(system_name, name, length) == 0)
		return type;
	return frame_classify(name, strlen(name), &length) == FRAME_MARKER ? FRAME_MARKER : otherwise;
}

static int name_frame(const struct pprof_tables *tables, struct pprof_line line, struct frame *frame)
{
	const struct pprof_function *function = PPROF_FIND(tables, function, line.function_id);
	if (!function)
		return line.function_id ? -EBADMSG : 0;

	const char *system_name = pprof_tables_string(tables, function->system_name);
	frame->name = pprof_tables_string(tables, function->name);
	frame->file = pprof_tables_string(tables, function->filename);
	if (!frame->name || !frame->file || !system_name)
		return -EBADMSG;
	frame->type = type_from_names(frame->name, system_name, frame->type);
	frame->line = line.line > 0 && line.line <= UINT32_MAX ? line.line : 0;
	if (!frame->name[0])
		frame->name = system_name;
	return 0;
}

/* `line` may be NULL. *ret_is_named is false if the name had to be made from the address. */
static int make_frame(struct decoder *decoder, const struct pprof_location *location, const struct pprof_line *line,
		      bool is_inlined, uint32_t *ret_id, bool *ret_is_named)
{
	char unnamed[MAX_UNNAMED_BYTES];
	struct frame frame;

	int err = place_frame(&decoder->tables, location, &frame)
			  ?: line ? name_frame(&decoder->tables, *line, &frame)
				  : 0;
	if (err)
		return err;
	if (is_inlined)
		frame.type = FRAME_INLINED;
	*ret_is_named = frame.name && frame.name[0];
	if (!*ret_is_named && frame.address) {
		snprintf(unnamed, sizeof(unnamed), "[%.255s+0x%" PRIx64 "]",
			 frame.module[0] ? text_base_name(frame.module) : "unknown", frame.address);
		frame.name = unnamed;
	}
	if (decoder->detail != DETAIL_ALL)
		frame = (struct frame){ .name = frame.name,
					.type = frame.type,
					.module = decoder->detail == DETAIL_FUNCTIONS ? frame.module : NULL };
	return profile_add_frame(decoder->profile, &frame, ret_id);
}

static int find_frame(struct decoder *decoder, const struct pprof_location *location, const struct pprof_line *line,
		      bool is_inlined, uint32_t *ret_id)
{
	struct pprof_function *function = line && decoder->detail != DETAIL_ALL
						  ? PPROF_FIND(&decoder->tables, function, line->function_id)
						  : NULL;
	bool is_named = false;

	/* Without addresses and lines, all of a function's places in one mapping are the same frame. */
	if (function && function->mapping_id != location->mapping_id) {
		function->mapping_id = location->mapping_id;
		memset(function->frames, 0, sizeof(function->frames));
	}
	if (function && function->frames[is_inlined]) {
		*ret_id = function->frames[is_inlined] - 1;
		return 0;
	}
	int err = make_frame(decoder, location, line, is_inlined, ret_id, &is_named);
	if (!err && function && is_named)
		function->frames[is_inlined] = *ret_id + 1;
	return err;
}

static int make_frames(struct decoder *decoder, struct pprof_location *location)
{
	size_t first_frame = decoder->location_frames.count, count = location->line_count;

	for (size_t i = 0; i < MAX(count, 1); i++) {
		const struct pprof_line *line =
			count ? &decoder->tables.lines.items[location->first_line + count - 1 - i] : NULL;
		uint32_t id = 0;
		int err = find_frame(decoder, location, line, i > 0, &id) ?: ARRAY_PUSH(decoder->location_frames, id);
		if (err)
			return err;
	}
	location->first_frame = first_frame + 1;
	return 0;
}

static int decode_stack(struct decoder *decoder, const Pb__Sample *message)
{
	size_t count = message->n_location_id;

	if (decoder->has_stack && count == decoder->locations.count &&
	    (!count || memcmp(decoder->locations.items, message->location_id, count * sizeof(uint64_t)) == 0))
		return 0;
	decoder->locations.count = decoder->stack.count = 0;
	if (ARRAY_RESERVE(decoder->locations, count))
		return -ENOMEM;

	for (size_t i = count; i--;) {
		struct pprof_location *location = PPROF_FIND(&decoder->tables, location, message->location_id[i]);
		if (!location)
			return -EBADMSG;
		size_t frames = MAX(location->line_count, 1);
		decoder->total_frames += frames;
		if (decoder->stack.count + frames > INPUT_MAX_DEPTH || decoder->total_frames > MAX_TOTAL_FRAMES)
			return -E2BIG;

		int err = location->first_frame ? 0 : make_frames(decoder, location);
		if (err || ARRAY_RESERVE(decoder->stack, frames))
			return err ? err : -ENOMEM;
		for (size_t j = 0; j < frames; j++)
			decoder->stack.items[decoder->stack.count++] =
				decoder->location_frames.items[location->first_frame - 1 + j];
		decoder->locations.items[i] = message->location_id[i];
	}
	decoder->locations.count = count;
	decoder->has_stack = true;
	return profile_add_stack(decoder->profile, decoder->stack.items, decoder->stack.count, &decoder->stack_id);
}

struct label_spelling {
	int64_t key;
	int64_t text;
	int64_t number;
};

static int add_label_set(struct decoder *decoder, const struct label_spelling *spellings, size_t count)
{
	struct label labels[PROFILE_MAX_LABELS];
	struct quantity numbers[PROFILE_MAX_LABELS];
	uint32_t id = 0;

	for (size_t i = 0; i < count; i++) {
		labels[i].key = pprof_tables_string(&decoder->tables, spellings[i].key);
		labels[i].value = pprof_tables_string(&decoder->tables, spellings[i].text);
		if (!labels[i].key || !labels[i].value)
			return -EBADMSG;
		if (!spellings[i].text) {
			snprintf(numbers[i].text, sizeof(numbers[i].text), "%" PRId64, spellings[i].number);
			labels[i].value = numbers[i].text;
		}
	}
	int err = profile_add_labels(decoder->profile, labels, count, &id);
	return err ? err : ARRAY_PUSH(decoder->label_ids, id);
}

static bool decode_time(const struct decoder *decoder, const Pb__Label *label, struct sample *sample)
{
	const char *key = pprof_tables_string(&decoder->tables, label->key);

	if (!decoder->meaning.ours || !key || label->str || label->num <= 0 || label->num > UINT32_MAX)
		return false;
	if (strcmp(key, PPROF_SECOND_LABEL) == 0)
		sample->second = label->num;
	else if (strcmp(key, PPROF_SPAN_LABEL) == 0)
		sample->span = label->num;
	else
		return false;
	return true;
}

static int decode_labels(struct decoder *decoder, const Pb__Sample *message, struct sample *sample)
{
	struct label_spelling spellings[PROFILE_MAX_LABELS];
	size_t count = 0;
	uint32_t index = 0;

	for (size_t i = 0; i < message->n_label; i++) {
		const Pb__Label *label = message->label[i];
		if (decode_time(decoder, label, sample))
			continue;
		if (count == PROFILE_MAX_LABELS)
			return -E2BIG;
		spellings[count++] = (struct label_spelling){ label->key, label->str, label->num };
	}
	if (!count)
		return 0;

	int err = intern_add(&decoder->label_spellings, spellings, count * sizeof(*spellings), &index);
	if (!err && index == decoder->label_ids.count)
		err = add_label_set(decoder, spellings, count);
	if (!err)
		sample->labels = decoder->label_ids.items[index];
	return err;
}

static int decode_sample(struct decoder *decoder, const Pb__Sample *message)
{
	struct sample sample = { 0 };

	if (message->n_value != decoder->tables.sample_types.count)
		return -EBADMSG;
	int64_t value = message->value[decoder->meaning.column];
	if (value <= 0)
		return value ? -EDOM : 0;
	if (__builtin_mul_overflow(value, decoder->meaning.multiplier, &sample.weight))
		return -EOVERFLOW;

	int err = decode_labels(decoder, message, &sample);
	while (!err && decoder->is_wanted.count <= sample.labels) {
		bool is_wanted = matcher_accepts(&decoder->matcher, decoder->profile, decoder->is_wanted.count);
		err = ARRAY_PUSH(decoder->is_wanted, is_wanted);
	}
	if (err)
		return err;

	static const Pb__Sample stackless;
	bool has_stack = decoder->is_wanted.items[sample.labels] && decoder->detail != DETAIL_NO_STACKS;
	err = decode_stack(decoder, has_stack ? message : &stackless);
	if (decoder->drop_time)
		sample.second = sample.span = 0;
	sample.stack = decoder->stack_id;
	sample.waits = message->waits;
	sample.longest_us = message->longest_wait_us;
	return err ? err : profile_add_sample(decoder->profile, &sample);
}

static int decode(struct decoder *decoder, struct problem *problem)
{
	struct reader cursor = decoder->tables.message;
	const Pb__Sample *message = NULL;

	int err = profile_new(&decoder->meaning.description, &decoder->profile);
	while (!err && !(err = pprof_tables_next_sample(&decoder->tables, &cursor, &message)) && message)
		err = decode_sample(decoder, message);
	if (err == -EDOM &&
	    pprof_offer_other_types(&decoder->tables, decoder->meaning.column, "negative values", problem))
		return err;
	if (err == -EDOM)
		return problem_set(
			problem, err,
			"has negative values, so it is a difference and not a profile; give the two profiles to `ebprof diff`");
	if (err)
		return err;
	profile_compact(decoder->profile);
	return profile_restore_unit(decoder->profile, decoder->meaning.coarser_unit);
}

int pprof_read(struct byte_stream *input, const struct format_request *request, struct format_result *result,
	       struct problem *problem)
{
	CLEANUP(decoder_release)
	struct decoder decoder = { .detail = request->detail, .drop_time = request->drop_time };
	struct byte_view whole;

	int err = byte_stream_peek_all(input, PPROF_MAX_BYTES, "pprof", &whole, problem);
	if (err)
		return err;

	err = pprof_tables_load(&decoder.tables, whole.bytes, whole.size, decoder.detail != DETAIL_NO_STACKS);
	if (!err)
		err = pprof_find_meaning(&decoder.tables, request->kind, request->sample_type, &decoder.meaning,
					 problem);
	/* Its lines are then a part of its names. */
	if (decoder.detail == DETAIL_NAMES && decoder.meaning.description.lines)
		decoder.detail = DETAIL_ALL;
	/* That of a selection is measured on its stacks. */
	decoder.meaning.description.has_quality &= decoder.detail != DETAIL_NO_STACKS;
	if (!err)
		err = matcher_init(&decoder.matcher, request->where, request->where_count, NULL)
			      ?: decode(&decoder, problem);
	if (err == -EBADMSG)
		return problem_set(problem, err, "is a pprof file that is damaged or cut short; copy it again");
	if (err == -EOVERFLOW)
		return problem_set(problem, err, "has values that add up past the limit of 2^64");
	if (err == -E2BIG)
		return problem_set(
			problem, err,
			"is past a limit for pprof: %d frames or %d labels in a sample, %d frames or %d table entries in all",
			INPUT_MAX_DEPTH, PROFILE_MAX_LABELS, MAX_TOTAL_FRAMES, PPROF_MAX_ENTRIES);
	if (err)
		return err;
	if (!profile_total(decoder.profile) && !request->sample_type)
		pprof_offer_other_types(&decoder.tables, decoder.meaning.column, "only zeros", &result->warning);
	result->profile = TAKE(decoder.profile);
	return 0;
}
