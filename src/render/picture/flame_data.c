/* The whole profile as JSON for the scripts, so that zooming and searching reach frames too thin to be drawn.
 * assets/types.js describes it as FlameData. */
#include <string.h>

#include "render/picture/flame_picture.h"

#define NUMBER_BUFFER_BYTES 16384
#define LONGEST_NUMBER sizeof("18446744073709551615,")
#define PREFETCH_DISTANCE 4

/* There can be tens of millions of numbers, and printf would take most of the run. Each is followed by a comma. */
struct number_list {
	struct markup_json *json;
	size_t size;
	char text[NUMBER_BUFFER_BYTES];
};

/* A name's number, spelt once for all the frames that have it. */
struct numeral {
	char text[sizeof("4294967295")];
	uint8_t size;
};

static size_t spell(uint64_t number, char *text)
{
	size_t digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;
	for (size_t i = digits; i > 0; i--, number /= 10)
		text[i - 1] = (char)('0' + number % 10);
	text[digits] = ',';
	return digits + 1;
}

static char *room_for_number(struct number_list *list)
{
	if (list->size + LONGEST_NUMBER > sizeof(list->text))
		markup_json_write_plain(list->json, list->text, TAKE_OR(list->size, 0));
	return list->text + list->size;
}

static void add_number(struct number_list *list, uint64_t number)
{
	size_t size = spell(number, room_for_number(list));
	list->size += size;
}

static void add_numeral(struct number_list *list, const struct numeral *numeral)
{
	memcpy(room_for_number(list), numeral, sizeof(*numeral));
	list->size += numeral->size;
}

static void put(struct markup_json *json, const char *text)
{
	markup_json_write_plain(json, text, strlen(text));
}

static int write_head(const struct flame_picture *picture, struct markup_json *json)
{
	CLEANUP(json_decref) json_t *head = caption_to_json(&picture->caption);
	json_int_t frame_count = 1;

	if (!head || palette_describe(head))
		return -ENOMEM;
	ARRAY_FOREACH(stack, picture->stacks.stacks)
		frame_count += stack->depth - stack->shared;

	json_t *scales = picture->is_diff ? json_pack("{s:f,s:f}", "before", picture->factors[SIDE_BEFORE], "after",
						      picture->factors[SIDE_AFTER])
					  : json_null();
	if (json_object_update_new(head,
				   json_pack("{s:o,s:b,s:b,s:I}", "scales", scales, "icicle", picture->options->icicle,
					     "reverse", picture->options->reverse, "frameCount", frame_count)))
		return -ENOMEM;
	return markup_json_write_members(json, head);
}

static void write_names(const struct flame_stacks *stacks, struct markup_json *json)
{
	put(json, ",\n\"names\":[\"");
	ARRAY_FOREACH(name, stacks->names) {
		if (name != stacks->names.items)
			put(json, "\",\"");
		markup_json_write_characters(json, name->text);
		put(json, frame_suffix(name->type));
	}

	put(json, "\"],\n\"colors\":\"");
	ARRAY_FOREACH(name, stacks->names) {
		const char code[] = { palette_key(name->paint.tone), (char)('0' + name->paint.shade) };
		markup_json_write_plain(json, code, sizeof(code));
	}
	put(json, "\"");
}

static int write_stacks(const struct flame_picture *picture, struct markup_json *json)
{
	const struct flame_stacks *stacks = &picture->stacks;
	CLEANUP(free) struct numeral *numerals = calloc(stacks->names.count, sizeof(*numerals));
	struct number_list list = { .json = json };

	if (!numerals)
		return -ENOMEM;
	for (size_t name = 0; name < stacks->names.count; name++)
		numerals[name].size = spell(name, numerals[name].text);

	put(json, ",\n\"stacks\":[");
	for (size_t i = 0; i < stacks->stacks.count; i++) {
		const struct flame_stack stack = stacks->stacks.items[i];
		const struct flame_stack *soon =
			&stacks->stacks.items[MIN(i + PREFETCH_DISTANCE, stacks->stacks.count - 1)];

		__builtin_prefetch(soon->frames + soon->shared);
		__builtin_prefetch(soon->frames + soon->depth);
		add_number(&list, stack.shared);
		add_number(&list, stack.depth - stack.shared);
		for (uint32_t level = stack.shared; level < stack.depth; level++)
			add_numeral(&list, &numerals[flame_stacks_name_at(stacks, &stack, level)]);
		add_number(&list, stack.weights[SIDE_AFTER]);
		if (picture->is_diff)
			add_number(&list, stack.weights[SIDE_BEFORE]);
	}
	/* Without the last comma. */
	markup_json_write_plain(json, list.text, list.size ? list.size - 1 : 0);
	put(json, "]");
	return 0;
}

int flame_write_data(const struct flame_picture *picture, struct markup_json *json)
{
	put(json, "{");
	int err = write_head(picture, json);
	if (err)
		return err;

	write_names(&picture->stacks, json);
	err = write_stacks(picture, json);
	put(json, "}");
	return err;
}
