/* Turns a stack table's places into frames. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "resolve/stack_table.h"

#define UNNAMED_BYTES (NAME_MAX + sizeof("[+0x]") + 16)

struct pending {
	uint64_t module_id;
	uint64_t offset;
	uint32_t place;
};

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
static int name_place(struct stack_table *stacks, const struct module *module, const struct pending *pending,
		      const struct object_place *found)
{
	char unnamed[UNNAMED_BYTES];
	struct frame frame = {
		.name = unnamed,
		.module = module->path,
		.build_id = module->object ? object_facts(module->object)->build_id : NULL,
		.address = pending->offset,
	};

	if (!found || !found->frame_count) {
		snprintf(unnamed, sizeof(unnamed), "[%.*s+0x%" PRIx64 "]", NAME_MAX,
			 module->path[0] == '/' ? text_base_name(module->path) : "vdso",
			 found ? found->function_address : pending->offset);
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

static int note_trouble(struct stack_table *stacks, const struct module *module, bool is_overwritten)
{
	struct file_trouble trouble = { 0, is_overwritten ? -ENOENT : module->error };
	uint32_t id;

	if (module->object && !is_overwritten)
		trouble = (struct file_trouble){ object_notes(module->object), object_failure(module->object) };
	if (ARRAY_RESERVE(stacks->troubles, 1) ||
	    intern_add(&stacks->troubled_paths, module->path, strlen(module->path), &id))
		return -ENOMEM;
	stacks->troubles.count = intern_count(&stacks->troubled_paths);
	stacks->troubles.items[id] = trouble;
	return 0;
}

static int name_module(struct stack_table *stacks, const struct pending *pending, size_t count)
{
	struct module *module = modules_find(stacks->namers->modules, pending->module_id);
	const struct object_place *found = NULL;
	if (!module)
		return 0;

	CLEANUP(free) uint64_t *offsets = calloc(count, sizeof(*offsets));
	if (!offsets)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		offsets[i] = pending[i].offset;
	if (module->object && object_lookup(module->object, offsets, count, &found))
		found = NULL;
	bool is_overwritten = modules_notice_overwrite(stacks->namers->modules, module);
	if (is_overwritten)
		found = NULL;

	int err = note_trouble(stacks, module, is_overwritten);
	for (size_t i = 0; !err && i < count; i++)
		err = name_place(stacks, module, &pending[i], found ? &found[i] : NULL);
	return err;
}

static int compare_pending(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;

	if (a->module_id != b->module_id)
		return a->module_id < b->module_id ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

int stack_table_name_native(struct stack_table *stacks)
{
	CLEANUP(free)
	struct pending *pending = calloc(stacks->place_names.count - stacks->first_unnamed + 1, sizeof(*pending));
	size_t count = 0;
	int err = pending ? 0 : -ENOMEM;

	for (uint32_t id = stacks->first_unnamed; !err && id < stacks->place_names.count; id++) {
		const struct place *place = intern_get(&stacks->places, id);
		if (place->type == PLACE_NATIVE && !stacks->place_names.items[id].count)
			pending[count++] = (struct pending){ place->owner, place->address, id };
	}
	if (count)
		qsort(pending, count, sizeof(*pending), compare_pending);

	for (size_t first = 0, next = 0; !err && first < count; first = next) {
		while (next < count && pending[next].module_id == pending[first].module_id)
			next++;
		err = name_module(stacks, pending + first, next - first);
	}
	if (!err)
		stacks->first_unnamed = stacks->place_names.count;
	return err;
}

int stack_table_name_all(struct stack_table *stacks)
{
	const struct namers *namers = stacks->namers;
	int err = stack_table_name_native(stacks);

	for (uint32_t id = 0; !err && id < stacks->place_names.count; id++) {
		const struct place *place = intern_get(&stacks->places, id);
		const struct place_names *names = &stacks->place_names.items[id];
		if (names->count)
			continue;

		struct frame unknown = { .name = "[unknown]",
					 .type = place->type == PLACE_JIT ? FRAME_JIT : FRAME_USER };
		CLEANUP(runtime_stack_release) struct runtime_stack late = { 0 };
		if (place->type == PLACE_JIT && namers->name_jit &&
		    namers->name_jit(names->pid, place->address, names->time_ns, &late, namers->context))
			err = stack_table_set_names(stacks, id, late.frames.items->names->frames,
						    late.frames.items->names->count);
		else
			err = append_name(stacks, id, &unknown);
	}
	return err;
}
