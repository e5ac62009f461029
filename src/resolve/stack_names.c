/* Turns a stack table's places into frames. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "resolve/stack_table.h"

#define UNNAMED_BYTES (NAME_MAX + sizeof("[+0x]") + 16)

static int append_name(struct stack_table *stacks, uint32_t place, const struct frame *frame)
{
	struct place_names *names = &stacks->place_names.items[place];
	uint32_t name;

	if (profile_add_frame(stacks->names, frame, &name) || ARRAY_PUSH(stacks->name_lists, name)) {
		names->count = 0;
		return -ENOMEM;
	}
	if (!names->count++)
		names->first = stacks->name_lists.count - 1;
	return 0;
}

int stack_table_set_names(struct stack_table *stacks, uint32_t place, const struct frame *frames, size_t count)
{
	int err = 0;

	for (size_t i = 0; !err && i < count; i++)
		err = append_name(stacks, place, &frames[i]);
	return err;
}

/* `found` is NULL where the file could not be read, and then the offset is all that is known. */
static int name_place(struct stack_table *stacks, const struct module *module, const struct unnamed_place *pending,
		      const struct object_place *found)
{
	char unnamed[UNNAMED_BYTES];
	struct frame frame = {
		.name = unnamed,
		.module = module->path,
		.build_id = module->object ? object_facts(module->object)->build_id : NULL,
		/* In the library itself, should it lie in an archive. */
		.address = pending->where.address - (module->object ? object_facts(module->object)->member_offset : 0),
	};

	if (!found || !found->frame_count) {
		snprintf(unnamed, sizeof(unnamed), "[%.*s+0x%" PRIx64 "]", NAME_MAX,
			 module->path[0] == '/' ? text_base_name(module->path) : "vdso",
			 found ? found->function_address : pending->where.address);
		return append_name(stacks, pending->place, &frame);
	}

	int err = 0;
	for (size_t i = found->frame_count; !err && i-- > 0;) {
		frame.name = found->frames[i].function;
		frame.type = found->frames[i].inlined ? FRAME_INLINED : FRAME_USER;
		frame.file = found->frames[i].file;
		frame.line = found->frames[i].line;
		err = append_name(stacks, pending->place, &frame);
	}
	return err;
}

static int note_trouble(struct stack_table *stacks, const struct module *module, int error)
{
	struct file_trouble trouble = { 0, error ?: module->error };
	uint32_t id;

	if (module->object && !error)
		trouble = (struct file_trouble){ object_notes(module->object), object_failure(module->object) };
	if (ARRAY_RESERVE(stacks->troubles, 1) ||
	    intern_add(&stacks->troubled_paths, module->path, strlen(module->path), &id))
		return -ENOMEM;
	stacks->troubles.count = intern_count(&stacks->troubled_paths);
	stacks->troubles.items[id] = trouble;
	return 0;
}

static bool has_name(const struct stack_table *stacks, uint32_t place)
{
	return stacks->place_names.items[place].count;
}

static int name_native(struct stack_table *stacks, const struct unnamed_place *places, size_t count)
{
	struct module *module = modules_use(stacks->namers->modules, places->where.owner);
	const struct object_place *found = NULL;
	if (!module)
		return 0;

	CLEANUP(free) uint64_t *offsets = calloc(count, sizeof(*offsets));
	if (!offsets)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		offsets[i] = places[i].where.address;

	CLEANUP(places_release) struct places names = { 0 };
	if (module->object && !modules_lookup(stacks->namers->modules, module, offsets, count, &names))
		found = names.places.items;
	bool is_overwritten = modules_notice_overwrite(stacks->namers->modules, module);
	if (stacks->is_closed)
		return 0;

	int err = note_trouble(stacks, module, is_overwritten ? -ENOENT : 0);
	for (size_t i = 0; !err && i < count; i++)
		if (!has_name(stacks, places[i].place))
			err = name_place(stacks, module, &places[i], found && !is_overwritten ? &found[i] : NULL);
	return err;
}

static int name_jit(struct stack_table *stacks, const struct unnamed_place *place)
{
	const struct namers *namers = stacks->namers;
	const struct place_names *names = &stacks->place_names.items[place->place];
	CLEANUP(runtime_stack_release) struct runtime_stack late = { 0 };

	if (!namers->name_jit ||
	    !namers->name_jit(names->pid, place->where.address, names->time_ns, &late, namers->context) ||
	    stacks->is_closed)
		return 0;
	return stack_table_set_names(stacks, place->place, late.frames.items->names->frames,
				     late.frames.items->names->count);
}

int stack_table_name(struct stack_table *stacks, const struct unnamed_place *places, size_t count)
{
	int err = 0;

	for (size_t i = 0; !err && i < count && !stacks->is_closed; i++) {
		if (has_name(stacks, places[i].place))
			continue;
		if (places[i].where.type == PLACE_NATIVE)
			return name_native(stacks, places + i, count - i);
		err = name_jit(stacks, &places[i]);
	}
	return err;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = &((const struct unnamed_place *)left)->where,
			   *b = &((const struct unnamed_place *)right)->where;

	return compare_numbers(a->type, b->type) ?: compare_numbers(a->owner, b->owner) ?: compare_numbers(a->address, b->address);
}

static struct unnamed_place place_at(const struct stack_table *stacks, uint32_t id)
{
	return (struct unnamed_place){ *(const struct place *)intern_get(&stacks->places, id), id };
}

int stack_table_list_unnamed(struct stack_table *stacks, bool is_last, struct unnamed_place **ret, size_t *ret_count)
{
	ARRAY(struct unnamed_place) list = { 0 };

	for (uint32_t id = is_last ? 0 : stacks->first_unlisted; id < stacks->place_names.count; id++) {
		struct unnamed_place place = place_at(stacks, id);
		if (!has_name(stacks, id) && (is_last || place.where.type == PLACE_NATIVE) && ARRAY_PUSH(list, place)) {
			free(list.items);
			return -ENOMEM;
		}
	}
	if (list.count)
		qsort(list.items, list.count, sizeof(*list.items), compare_places);
	stacks->first_unlisted = stacks->place_names.count;
	*ret = list.items;
	*ret_count = list.count;
	return 0;
}

int stack_table_name_rest(struct stack_table *stacks)
{
	int err = 0;

	for (uint32_t id = 0; !err && id < stacks->place_names.count; id++) {
		if (has_name(stacks, id))
			continue;

		struct unnamed_place place = place_at(stacks, id);
		const struct module *module = place.where.type == PLACE_NATIVE
						      ? modules_find(stacks->namers->modules, place.where.owner)
						      : NULL;
		struct frame unknown = { .name = "[unknown]",
					 .type = place.where.type == PLACE_JIT ? FRAME_JIT : FRAME_USER };
		err = module ? note_trouble(stacks, module, -ETIMEDOUT) ?: name_place(stacks, module, &place, NULL)
			     : append_name(stacks, id, &unknown);
	}
	return err;
}
