/* The whole profile as JSON for the scripts, so that zooming and searching reach frames too thin to be drawn.
 * assets/types.js describes it as FlameData. */
#include <inttypes.h>
#include <string.h>

#include "report/flame_picture.h"

#define NUMBER_BUFFER_BYTES 4096
#define LONGEST_NUMBER sizeof(",18446744073709551615")

/* There can be tens of millions of numbers, and printf would take most of the run. */
struct number_list {
	struct markup_json *json;
	bool started;
	size_t size;
	char text[NUMBER_BUFFER_BYTES];
};

static void flush_numbers(struct number_list *list)
{
	markup_json_write_plain(list->json, list->text, list->size);
	list->size = 0;
}

static void add_number(struct number_list *list, uint64_t number)
{
	if (list->size + LONGEST_NUMBER > sizeof(list->text))
		flush_numbers(list);
	if (list->started)
		list->text[list->size++] = ',';
	list->started = true;

	char digits[LONGEST_NUMBER];
	size_t count = 0;
	do {
		digits[count++] = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	while (count)
		list->text[list->size++] = digits[--count];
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

static void write_stacks(const struct flame_picture *picture, struct markup_json *json)
{
	struct number_list list = { .json = json };

	put(json, ",\n\"stacks\":[");
	ARRAY_FOREACH(stack, picture->stacks.stacks) {
		add_number(&list, stack->shared);
		add_number(&list, stack->depth - stack->shared);
		for (uint32_t level = stack->shared; level < stack->depth; level++)
			add_number(&list, flame_stacks_name_at(&picture->stacks, stack, level));
		add_number(&list, stack->weights[SIDE_AFTER]);
		if (picture->is_diff)
			add_number(&list, stack->weights[SIDE_BEFORE]);
	}
	flush_numbers(&list);
	put(json, "]");
}

int flame_write_data(const struct flame_picture *picture, struct markup_json *json)
{
	put(json, "{");
	int err = write_head(picture, json);
	if (err)
		return err;

	write_names(&picture->stacks, json);
	write_stacks(picture, json);
	put(json, "}");
	return 0;
}
