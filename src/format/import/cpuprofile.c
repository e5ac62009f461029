/* V8's .cpuprofile: a tree of calls, the node that each sample fell in, and the samples' times in microseconds.
 * Current versions list the nodes and link them by number; older ones nest them under "head". */
#include <math.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "format/import/json_profile.h"

struct node {
	const json_t *json;
	bool has_parent;
	bool has_stack;
	json_int_t parent;
	uint32_t frame;
	uint32_t stack;
};

struct decoder {
	struct profile *profile;
	/* By id. */
	struct table nodes;
	ARRAY(uint32_t) stack;
	uint64_t total_frames;
};

static void decoder_release_cleanup(struct decoder *decoder)
{
	table_release(&decoder->nodes);
	free(decoder->stack.items);
}

static json_int_t integer_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* "bake (hot.js)", as ebprofd names the same function. V8's own entries, such as "(idle)", have no script. */
static int add_frame(struct profile *profile, const json_t *node, uint32_t *ret_id)
{
	const json_t *call = json_object_get(node, "callFrame");
	const char *function = json_string_value(json_object_get(call ?: node, "functionName"));
	const char *url = json_string_value(json_object_get(call ?: node, "url")) ?: "";
	json_int_t line = integer_at(call ?: node, "lineNumber");
	char *text = NULL;

	function = function && function[0] ? function : "(anonymous)";
	if (!url[0])
		return profile_add_frame(profile, &(struct frame){ .name = function }, ret_id);
	if (asprintf(&text, "%s (%s)", function, text_base_name(url)) < 0)
		return -ENOMEM;
	CLEANUP(free) char *name = text;
	/* A callFrame counts lines from 0. */
	line = line >= 0 && line < UINT32_MAX ? line + !!call : 0;
	return profile_add_frame(profile, &(struct frame){ .name = name, .type = FRAME_JIT, .file = url, .line = line },
				 ret_id);
}

static int set_parent(struct decoder *decoder, json_int_t id, json_int_t parent)
{
	struct node *node = table_insert(&decoder->nodes, &id, NULL);
	if (!node)
		return -ENOMEM;
	node->has_parent = true;
	node->parent = parent;
	return 0;
}

/* The recursion is bounded by jansson's limit on nesting. */
static int add_node(struct decoder *decoder, const json_t *json)
{
	const json_t *children = json_object_get(json, "children");
	json_int_t id = integer_at(json, "id");

	struct node *node = table_insert(&decoder->nodes, &id, NULL);
	if (!node)
		return -ENOMEM;
	if (node->json)
		return -EBADMSG;
	node->json = json;
	int err = add_frame(decoder->profile, json, &node->frame);
	if (!err && json_is_integer(json_object_get(json, "parent")))
		err = set_parent(decoder, id, integer_at(json, "parent"));

	for (size_t i = 0; i < json_array_size(children) && !err; i++) {
		const json_t *child = json_array_get(children, i);
		if (json_is_object(child))
			err = set_parent(decoder, integer_at(child, "id"), id) ?: add_node(decoder, child);
		else
			err = set_parent(decoder, json_integer_value(child), id);
	}
	return err;
}

/* The tree's own "(root)" is no function, and is left out. */
static int make_stack(struct decoder *decoder, struct node *leaf)
{
	size_t start = INPUT_MAX_DEPTH;

	if (ARRAY_RESERVE(decoder->stack, INPUT_MAX_DEPTH))
		return -ENOMEM;
	for (const struct node *node = leaf;; node = table_find(&decoder->nodes, &node->parent)) {
		if (!node || !node->json)
			return -EBADMSG;
		if (!start || ++decoder->total_frames > JSON_PROFILE_MAX_FRAMES)
			return -E2BIG;
		if (node->has_parent || !text_starts_with(profile_frame(decoder->profile, node->frame).name, "(root)"))
			decoder->stack.items[--start] = node->frame;
		if (!node->has_parent)
			break;
	}
	leaf->has_stack = true;
	return profile_add_stack(decoder->profile, decoder->stack.items + start, INPUT_MAX_DEPTH - start, &leaf->stack);
}

static int charge(struct decoder *decoder, struct node *node, double number)
{
	struct sample sample = { 0 };

	if (!node)
		return -EBADMSG;
	int err = json_profile_weight(number, &sample.weight);
	if (!err && sample.weight && !node->has_stack)
		err = make_stack(decoder, node);
	sample.stack = node->stack;
	return err ?: profile_add_sample(decoder->profile, &sample);
}

static struct node *sampled_node(const struct decoder *decoder, const json_t *id)
{
	return json_is_integer(id) ? table_find(&decoder->nodes, &(json_int_t){ json_integer_value(id) }) : NULL;
}

/* A sample lasts until the next one, and the last as long as the others did on average. V8 writes a few times out of
 * order; such a sample is taken to come at the latest time so far. */
static int read_timed_samples(struct decoder *decoder, const json_t *samples, const json_t *times, bool are_deltas)
{
	size_t count = json_array_size(samples);
	double first_us = json_number_value(json_array_get(times, 0)), time_us = first_us, latest_us = first_us;
	int err = 0;

	if (json_array_size(times) < count)
		return -EBADMSG;
	for (size_t i = 1; i < count && !err; i++) {
		time_us = json_number_value(json_array_get(times, i)) + (are_deltas ? time_us : 0);
		err = charge(decoder, sampled_node(decoder, json_array_get(samples, i - 1)),
			     fmax(time_us - latest_us, 0));
		latest_us = fmax(latest_us, time_us);
	}
	double last_us = count > 1 ? (latest_us - first_us) / (double)(count - 1) : are_deltas ? first_us : 0;
	err = err ?: charge(decoder, sampled_node(decoder, json_array_get(samples, count - 1)), fmax(last_us, 1));

	struct description *description = profile_edit_description(decoder->profile);
	description->unit = UNIT_MICROSECONDS;
	description->duration_ns = MIN(profile_total(decoder->profile), INT64_MAX / NS_PER_US) * NS_PER_US;
	return err;
}

static int read_samples(struct decoder *decoder, const json_t *root)
{
	const json_t *samples = json_object_get(root, "samples"), *deltas = json_object_get(root, "timeDeltas");
	const json_t *times = deltas ?: json_object_get(root, "timestamps");
	int err = 0;

	if (json_array_size(samples) && times)
		return read_timed_samples(decoder, samples, times, deltas);

	profile_edit_description(decoder->profile)->unit = UNIT_SAMPLES;
	for (size_t i = 0; i < json_array_size(samples) && !err; i++)
		err = charge(decoder, sampled_node(decoder, json_array_get(samples, i)), 1);
	if (json_array_size(samples))
		return err;
	TABLE_FOREACH(struct node, node, &decoder->nodes)
		err = err ?: charge(decoder, node, json_number_value(json_object_get(node->json, "hitCount")));
	return err;
}

int cpuprofile_read(const json_t *root, struct profile *profile, struct problem *problem)
{
	CLEANUP(decoder_release)
	struct decoder decoder = { .profile = profile, .nodes = TABLE_OF(json_int_t, struct node) };
	const json_t *nodes = json_object_get(root, "nodes"), *head = json_object_get(root, "head");

	int err = head ? add_node(&decoder, head) : 0;
	for (size_t i = 0; i < json_array_size(nodes) && !err; i++)
		err = add_node(&decoder, json_array_get(nodes, i));
	err = err ?: read_samples(&decoder, root);
	if (err == -EBADMSG)
		return problem_set(problem, err,
				   "is a damaged .cpuprofile: a node is missing or repeated, or a sample has no time");
	return err;
}
