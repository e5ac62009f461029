/* The whole profile as JSON for the scripts, so that zooming and searching reach frames too thin to be drawn.
 * web/types.js describes it as FlameData. */
#include <string.h>

#include "render/picture/flame_picture.h"
#include "render/picture/number_list.h"

#define PREFETCH_DISTANCE 4

/* A name's number, spelt once for all the frames that have it. */
struct numeral {
	char text[sizeof("4294967295")];
	uint8_t size;
};

static void add_numeral(struct number_list *list, const struct numeral *numeral)
{
	memcpy(number_list_room(list), numeral, sizeof(*numeral));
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
	if (json_object_update_new(
		    head, json_pack("{so sb sb sb so ss? sI}", "scales", scales, "icicle", picture->options->icicle,
				    "reverse", picture->options->reverse, "byReason", picture->by_reason, "causes",
				    picture->stacks.has_causes ? cause_describe_all() : json_null(), "wakers",
				    picture->has_wakers ? FLAME_WAKER_CAPTION : NULL, "frameCount", frame_count)))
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
		numerals[name].size = number_spell(name, numerals[name].text);

	put(json, ",\n\"stacks\":[");
	for (size_t i = 0; i < stacks->stacks.count; i++) {
		const struct flame_stack stack = stacks->stacks.items[i];
		const struct flame_stack *soon =
			&stacks->stacks.items[MIN(i + PREFETCH_DISTANCE, stacks->stacks.count - 1)];

		__builtin_prefetch(soon->frames + soon->shared);
		__builtin_prefetch(soon->frames + soon->depth);
		number_list_add(&list, stack.shared);
		number_list_add(&list, stack.depth - stack.shared);
		for (uint32_t level = stack.shared; level < stack.depth; level++)
			add_numeral(&list, &numerals[flame_stacks_name_at(stacks, &stack, level)]);
		number_list_add(&list, stack.weights[SIDE_AFTER]);
		if (picture->is_diff)
			number_list_add(&list, stack.weights[SIDE_BEFORE]);
		if (stacks->has_causes)
			number_list_add(&list, stack.cause);
	}
	number_list_finish(&list);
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
