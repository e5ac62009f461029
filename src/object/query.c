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

/* The place's frames are added at the end of places->frames, and point into the reply. */
static int take_place(struct object *object, struct places *places, uint64_t offset, struct reader *reply,
		      struct object_place *ret)
{
	struct wire_place sent;

	if (!wire_take(reply, &sent, sizeof(sent)) || sent.frame_count > NAMES_MAX_FRAMES)
		return -EPROTO;

	*ret = (struct object_place){ .first_frame = places->frames.count,
				      .frame_count = sent.frame_count,
				      .address = offset };
	object_address_of(object, offset, &ret->address);
	ret->function_address = sent.function_address ? sent.function_address : ret->address;

	int err = 0;
	for (size_t i = 0; !err && i < sent.frame_count; i++)
		err = take_frame(places, reply);
	return err;
}

/* Turns it into a reader of a copy that lasts as long as the places do. */
static int keep_reply(struct places *places, struct reader *reply)
{
	size_t size = reader_left(reply);
	void *copy = ARRAY_RESERVE(places->replies, 1) ? NULL : malloc(size + 1);
	if (!copy)
		return -ENOMEM;

	places->replies.items[places->replies.count++] = copy;
	wire_take(reply, copy, size);
	*reply = reader_of(copy, size);
	return 0;
}

/* Offsets that the helper must be asked about, each with the index of its place. */
struct questions {
	size_t count;
	uint64_t offsets[WIRE_MAX_OFFSETS];
	size_t indexes[WIRE_MAX_OFFSETS];
};

/* Gets at least the first answer, and removes the questions that were answered. */
static int ask_some(struct object *object, struct places *places, struct questions *questions)
{
	struct call call = { .request.type = WIRE_LOOKUP,
			     .bytes = questions->offsets,
			     .size = questions->count * sizeof(*questions->offsets) };

	int notes = object_ask(object, &call);
	if (notes < 0)
		return notes;
	object->notes |= notes;

	/* With these, a later answer may have more. */
	bool is_final = !(notes & (NAMES_NOTE_DWARF_TOO_SLOW | NAMES_NOTE_WANTS_SPLIT_FILE));
	struct reader *reply = &call.reply;
	size_t done = 0;
	int err = keep_reply(places, reply);
	for (; !err && done < questions->count && (!done || reader_left(reply)); done++) {
		size_t start = reply->position;
		err = take_place(object, places, questions->offsets[done], reply,
				 &places->places.items[questions->indexes[done]]);
		if (!err && is_final)
			name_cache_add(object, questions->offsets[done], reply->bytes + start, reply->position - start);
	}

	questions->count -= done;
	memmove(questions->offsets, questions->offsets + done, questions->count * sizeof(*questions->offsets));
	memmove(questions->indexes, questions->indexes + done, questions->count * sizeof(*questions->indexes));
	return err == -EPROTO ? object_fail(object, err) : err;
}

int object_lookup_own(struct object *object, const uint64_t *offsets, size_t count, struct places *places)
{
	CLEANUP(free) struct questions *questions = malloc(sizeof(*questions));
	if (object->failure)
		return object->failure;
	if (!questions || ARRAY_RESERVE(places->places, count))
		return -ENOMEM;

	int err = 0;
	questions->count = 0;
	for (size_t i = 0; !err && i < count; i++) {
		struct reader known = name_cache_find(object, offsets[i]);
		if (known.size) {
			err = keep_reply(places, &known)
				      ?: take_place(object, places, offsets[i], &known, &places->places.items[i]);
			continue;
		}
		questions->offsets[questions->count] = offsets[i];
		questions->indexes[questions->count++] = i;
		err = questions->count == WIRE_MAX_OFFSETS ? ask_some(object, places, questions) : 0;
	}
	while (!err && questions->count)
		err = ask_some(object, places, questions);
	if (err)
		return err;

	places->places.count = count;
	ARRAY_FOREACH(place, places->places)
		place->frames = place->frame_count ? places->frames.items + place->first_frame : NULL;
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
