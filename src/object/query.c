/* Asks the helper for names, symbols and bytes. */

#include <string.h>

#include "object/handle.h"

void places_release(struct places *places)
{
	ARRAY_FOREACH(reply, places->replies)
		free(*reply);
	free(places->replies.items);
	free(places->frames.items);
	free(places->places.items);
	*places = (struct places){ 0 };
}

static int take_frame(struct places *places, struct reader *reply)
{
	struct wire_frame frame = { 0 };

	wire_take(reply, &frame, sizeof(frame));
	const char *function = reader_string(reply), *file = reader_string(reply);
	if (reply->failed)
		return -EPROTO;
	return ARRAY_PUSH(places->frames,
			  (struct object_frame){ function, *file ? file : NULL, frame.line, frame.inlined });
}

static int take_place(struct object *object, struct places *places, uint64_t offset, struct reader *reply)
{
	struct wire_place sent;

	if (!wire_take(reply, &sent, sizeof(sent)) || sent.frame_count > NAMES_MAX_FRAMES)
		return -EPROTO;
	for (size_t i = 0; i < sent.frame_count; i++) {
		int err = take_frame(places, reply);
		if (err)
			return err;
	}

	struct object_place place = { .frame_count = sent.frame_count, .address = offset };
	object_address_of(object, offset, &place.address);
	place.function_address = sent.function_address ? sent.function_address : place.address;
	return ARRAY_PUSH(places->places, place);
}

/* Adds a place for at least the first offset. */
static int look_up_some(struct object *object, struct places *places, const uint64_t *offsets, size_t count)
{
	struct call call = { .request.type = WIRE_LOOKUP, .bytes = offsets, .size = count * sizeof(*offsets) };

	int notes = object_ask(object, &call);
	if (notes < 0)
		return notes;
	object->notes |= notes;

	size_t size = reader_left(&call.reply);
	void *copy = ARRAY_RESERVE(places->replies, 1) ? NULL : malloc(size + 1);
	if (!copy)
		return -ENOMEM;
	places->replies.items[places->replies.count++] = copy;
	wire_take(&call.reply, copy, size);

	struct reader reply = reader_of(copy, size);
	int err = 0;
	for (size_t i = 0; i < count && !err && (i == 0 || reader_left(&reply)); i++)
		err = take_place(object, places, offsets[i], &reply);
	return err == -EPROTO ? object_fail(object, err) : err;
}

int object_lookup_own(struct object *object, const uint64_t *offsets, size_t count, struct places *places)
{
	for (size_t done; (done = places->places.count) < count;) {
		int err = look_up_some(object, places, offsets + done, MIN(count - done, WIRE_MAX_OFFSETS));
		if (err)
			return err;
	}

	size_t first_frame = 0;
	ARRAY_FOREACH(place, places->places) {
		place->frames = place->frame_count ? places->frames.items + first_frame : NULL;
		first_frame += place->frame_count;
	}
	return 0;
}

int object_lookup(struct object *object, const uint64_t *offsets, size_t count, const struct object_place **ret_places)
{
	struct places *places = &object->objects->places;

	places_release(places);
	int err = object_lookup_own(object, offsets, count, places);
	if (!err)
		*ret_places = places->places.items;
	return err;
}

static int ask_for_bytes(struct object *object, struct call *call, void *ret, size_t size)
{
	int err = object_ask(object, call);
	if (err < 0)
		return err;
	return wire_take(&call->reply, ret, size) ? 0 : object_fail(object, -EPROTO);
}

int object_find_symbol(struct object *object, const char *name, struct object_symbol *ret)
{
	struct call call = { .request.type = WIRE_SYMBOL, .bytes = name, .size = strlen(name) + 1 };
	return ask_for_bytes(object, &call, ret, sizeof(*ret));
}

int object_find_variable(struct object *object, uint64_t address, char ret_name[OBJECT_MAX_VARIABLE_NAME],
			 uint64_t *ret_offset)
{
	struct call call = { .request = { .type = WIRE_VARIABLE, .argument = address } };
	uint64_t start = 0;

	if (address < object->outline.data_start || address >= object->outline.data_end)
		return -ENOENT;

	int err = ask_for_bytes(object, &call, &start, sizeof(start));
	if (err)
		return err;
	snprintf(ret_name, OBJECT_MAX_VARIABLE_NAME, "%s", reader_string(&call.reply) ?: "?");
	*ret_offset = address - start;
	return 0;
}

int object_read(struct object *object, uint64_t address, void *ret_bytes, size_t size)
{
	struct call call = { .request = { .type = WIRE_READ, .argument = address },
			     .bytes = &size,
			     .size = sizeof(size) };
	return size > OBJECT_MAX_READ_BYTES ? -E2BIG : ask_for_bytes(object, &call, ret_bytes, size);
}
