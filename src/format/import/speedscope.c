/* A speedscope file has one table of frames, and a profile for each thread: either stacks with weights ("sampled"), or
 * the times at which each frame was opened and closed ("evented"). The threads are summed, and kept as a label. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "format/import/json_profile.h"
#include "format/pprof_terms.h"
#include "format/speedscope.h"
#include "profile/rescale.h"

#define FRACTION_DECIMALS 6

static const struct speedscope_unit {
	const char *name;
	enum unit unit;
	uint64_t multiplier;
} units[] = {
	{ "none", UNIT_UNKNOWN, 1 },
	{ "bytes", UNIT_BYTES, 1 },
	{ "nanoseconds", UNIT_NANOSECONDS, 1 },
	{ "microseconds", UNIT_NANOSECONDS, NS_PER_US },
	{ "milliseconds", UNIT_NANOSECONDS, NS_PER_MS },
	{ "seconds", UNIT_NANOSECONDS, NS_PER_SECOND },
};

struct decoder {
	struct profile *profile;
	/* The profile's number for each frame of the file's table. */
	ARRAY(uint32_t) frames;
	uint64_t total_frames;
	/* Of the thread being read. */
	const struct speedscope_unit *unit;
	uint32_t labels;
	ARRAY(uint32_t) stack;
};

static void decoder_release_cleanup(struct decoder *decoder)
{
	free(decoder->frames.items);
	free(decoder->stack.items);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static int add_frame(struct decoder *decoder, const json_t *entry)
{
	const char *text = text_at(entry, "name");
	json_int_t line = json_integer_value(json_object_get(entry, "line"));
	struct frame frame = { .file = text_at(entry, "file"), .line = line > 0 && line <= UINT32_MAX ? line : 0 };
	size_t length = 0;
	uint32_t id = 0;

	frame.type = frame_classify(text, strlen(text), &length);
	CLEANUP(free) char *name = strndup(text, length);
	frame.name = name;
	return !name ? -ENOMEM : profile_add_frame(decoder->profile, &frame, &id) ?: ARRAY_PUSH(decoder->frames, id);
}

static int find_frame(const struct decoder *decoder, const json_t *index, uint32_t *ret, struct problem *problem)
{
	if (!json_is_integer(index) || (uint64_t)json_integer_value(index) >= decoder->frames.count)
		return problem_set(problem, -EBADMSG, "is a speedscope file that uses a frame which its table lacks");
	*ret = decoder->frames.items[json_integer_value(index)];
	return 0;
}

static int push_frame(struct decoder *decoder, uint32_t frame)
{
	return decoder->stack.count == INPUT_MAX_DEPTH ? -E2BIG : ARRAY_PUSH(decoder->stack, frame);
}

/* Charges the current stack. */
static int add_weight(struct decoder *decoder, double number)
{
	struct description *description = profile_edit_description(decoder->profile);
	struct sample sample = { .labels = decoder->labels };
	int err = 0;

	if (!description->unit && !description->decimals && number != floor(number)) {
		description->decimals = FRACTION_DECIMALS;
		err = profile_scale(decoder->profile, description_weight_per_unit(description));
	}
	double factor = (double)(decoder->unit->multiplier * description_weight_per_unit(description));
	err = err ?: json_profile_weight(number * factor, &sample.weight);
	if (err || !sample.weight)
		return err;

	decoder->total_frames += decoder->stack.count;
	if (decoder->total_frames > JSON_PROFILE_MAX_FRAMES)
		return -E2BIG;
	return profile_add_stack(decoder->profile, decoder->stack.items, decoder->stack.count, &sample.stack)
		       ?: profile_add_sample(decoder->profile, &sample);
}

static int read_sampled(struct decoder *decoder, const json_t *thread, struct problem *problem)
{
	const json_t *samples = json_object_get(thread, "samples"), *weights = json_object_get(thread, "weights");
	int err = 0;

	for (size_t i = 0; i < MAX(json_array_size(samples), json_array_size(weights)) && !err; i++) {
		const json_t *stack = json_array_get(samples, i), *weight = json_array_get(weights, i);
		if (!json_is_array(stack) || !json_is_number(weight))
			return problem_set(problem, -EBADMSG,
					   "is a speedscope file whose sample %zu lacks a stack or a weight", i + 1);

		decoder->stack.count = 0;
		for (size_t depth = 0; depth < json_array_size(stack) && !err; depth++) {
			uint32_t frame = 0;
			err = find_frame(decoder, json_array_get(stack, depth), &frame, problem)
				      ?: push_frame(decoder, frame);
		}
		err = err ?: add_weight(decoder, json_number_value(weight));
	}
	return err;
}

static int read_evented(struct decoder *decoder, const json_t *thread, struct problem *problem)
{
	const json_t *events = json_object_get(thread, "events");
	double since = 0;

	decoder->stack.count = 0;
	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i), *at = json_object_get(event, "at");
		const char *type = text_at(event, "type");
		uint32_t frame = 0;

		int err = find_frame(decoder, json_object_get(event, "frame"), &frame, problem);
		if (err)
			return err;
		bool closes = strcmp(type, "C") == 0 && decoder->stack.count &&
			      decoder->stack.items[decoder->stack.count - 1] == frame;
		if (!json_is_number(at) || (!closes && strcmp(type, "O") != 0))
			return problem_set(
				problem, -EBADMSG,
				"is a speedscope file whose event %zu has no time, or neither opens a frame nor closes the innermost",
				i + 1);

		err = decoder->stack.count ? add_weight(decoder, json_number_value(at) - since) : 0;
		if (!err && !closes)
			err = push_frame(decoder, frame);
		if (err)
			return err;
		decoder->stack.count -= closes;
		since = json_number_value(at);
	}
	if (decoder->stack.count)
		return problem_set(problem, -EBADMSG,
				   "is a speedscope file that is cut short: it never closes some frames");
	return 0;
}

static int choose_unit(struct decoder *decoder, const char *name, struct problem *problem)
{
	const struct speedscope_unit *unit = units;

	while (unit < units + LENGTH(units) && strcmp(unit->name, name) != 0)
		unit++;
	if (unit == units + LENGTH(units))
		return problem_set(problem, -EBADMSG, "is a speedscope file with the unknown unit \"%s\"", name);
	if (decoder->unit && decoder->unit->unit != unit->unit)
		return problem_set(
			problem, -EBADMSG,
			"is a speedscope file that mixes the units \"%s\" and \"%s\"; save its profiles apart",
			decoder->unit->name, name);
	decoder->unit = unit;
	profile_edit_description(decoder->profile)->unit = unit->unit;
	return 0;
}

static int read_thread(struct decoder *decoder, const json_t *thread, struct problem *problem)
{
	const char *type = text_at(thread, "type");

	int err = choose_unit(decoder, text_at(thread, "unit"), problem)
			  ?: profile_add_labels(decoder->profile, &(struct label){ "thread", text_at(thread, "name") },
						1, &decoder->labels);
	if (err)
		return err;
	if (strcmp(type, "sampled") == 0)
		return read_sampled(decoder, thread, problem);
	if (strcmp(type, "evented") == 0)
		return read_evented(decoder, thread, problem);
	return problem_set(problem, -EBADMSG, "is a speedscope file with a profile of the unknown type \"%s\"", type);
}

/* What speedscope_write() added of the description. */
static int restore_description(const json_t *own, struct profile *profile)
{
	struct description *description = profile_edit_description(profile);
	const json_t *comments = json_object_get(own, "comments");
	enum unit unit_in_file = description->unit;

	for (size_t i = 0; i < json_array_size(comments); i++)
		pprof_comment_apply(json_string_value(json_array_get(comments, i)) ?: "", description);
	description->start_ns = MAX(json_integer_value(json_object_get(own, "start_ns")), 0);
	description->duration_ns = MAX(json_integer_value(json_object_get(own, "duration_ns")), 0);
	description->end_ns = description->start_ns ? MAX(description->end_ns, description->start_ns) : 0;
	if (unit_in_file != UNIT_NANOSECONDS)
		return 0;

	enum unit original_unit = description->unit;
	description->unit = unit_in_file;
	return profile_restore_unit(profile, original_unit);
}

int speedscope_read(const json_t *root, struct profile *profile, struct problem *problem)
{
	CLEANUP(decoder_release) struct decoder decoder = { .profile = profile };
	const json_t *frames = json_object_get(json_object_get(root, "shared"), "frames");
	const json_t *threads = json_object_get(root, "profiles");
	int err = 0;

	for (size_t i = 0; i < json_array_size(frames) && !err; i++)
		err = add_frame(&decoder, json_array_get(frames, i));
	for (size_t i = 0; i < json_array_size(threads) && !err; i++)
		err = read_thread(&decoder, json_array_get(threads, i), problem);
	return err ?: restore_description(json_object_get(root, SPEEDSCOPE_OWN_KEY), profile);
}
