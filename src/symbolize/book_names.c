/* Turns a book's places into frames. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "symbolize/book.h"

#define UNNAMED_BYTES (NAME_MAX + sizeof("[+0x]") + 16)

struct pending {
	uint64_t module_id;
	uint64_t offset;
	uint32_t place;
};

static int append_name(struct book *book, uint32_t place, const struct frame *frame)
{
	struct place_names *names = &book->place_names.items[place];
	uint32_t name;

	if (profile_add_frame(book->names, frame, &name) || ARRAY_PUSH(book->name_lists, name)) {
		names->count = 0;
		return -ENOMEM;
	}
	if (!names->count++)
		names->first = book->name_lists.count - 1;
	return 0;
}

/* `found` is NULL where the file could not be read, and then the offset is all that is known. */
static int name_place(struct book *book, const struct module *module, const struct pending *pending,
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
		return append_name(book, pending->place, &frame);
	}

	int err = 0;
	for (size_t i = found->frame_count; !err && i-- > 0;) {
		frame.name = found->frames[i].function;
		frame.type = found->frames[i].inlined ? FRAME_INLINED : FRAME_USER;
		frame.file = found->frames[i].file;
		frame.line = found->frames[i].line;
		err = append_name(book, pending->place, &frame);
	}
	return err;
}

static int note_trouble(struct book *book, const struct module *module, bool is_overwritten)
{
	struct file_trouble trouble = { 0, is_overwritten ? -ENOENT : module->error };
	uint32_t id;

	if (module->object && !is_overwritten)
		trouble = (struct file_trouble){ object_notes(module->object), object_failure(module->object) };
	if (ARRAY_RESERVE(book->troubles, 1) ||
	    intern_add(&book->troubled_paths, module->path, strlen(module->path), &id))
		return -ENOMEM;
	book->troubles.count = intern_count(&book->troubled_paths);
	book->troubles.items[id] = trouble;
	return 0;
}

static int name_module(struct book *book, const struct pending *pending, size_t count)
{
	struct module *module = modules_find(book->namers->modules, pending->module_id);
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
	bool is_overwritten = modules_notice_overwrite(book->namers->modules, module);
	if (is_overwritten)
		found = NULL;

	int err = note_trouble(book, module, is_overwritten);
	for (size_t i = 0; !err && i < count; i++)
		err = name_place(book, module, &pending[i], found ? &found[i] : NULL);
	return err;
}

static int compare_pending(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;

	if (a->module_id != b->module_id)
		return a->module_id < b->module_id ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

int book_name_native(struct book *book)
{
	CLEANUP(free)
	struct pending *pending = calloc(book->place_names.count - book->first_unnamed + 1, sizeof(*pending));
	size_t count = 0;
	int err = pending ? 0 : -ENOMEM;

	for (uint32_t id = book->first_unnamed; !err && id < book->place_names.count; id++) {
		const struct place *place = intern_get(&book->places, id);
		if (place->type == PLACE_NATIVE && !book->place_names.items[id].count)
			pending[count++] = (struct pending){ place->owner, place->address, id };
	}
	if (count)
		qsort(pending, count, sizeof(*pending), compare_pending);

	for (size_t first = 0, next = 0; !err && first < count; first = next) {
		while (next < count && pending[next].module_id == pending[first].module_id)
			next++;
		err = name_module(book, pending + first, next - first);
	}
	if (!err)
		book->first_unnamed = book->place_names.count;
	return err;
}

int book_name_all(struct book *book)
{
	const struct namers *namers = book->namers;
	int err = book_name_native(book);

	for (uint32_t id = 0; !err && id < book->place_names.count; id++) {
		const struct place *place = intern_get(&book->places, id);
		const struct place_names *names = &book->place_names.items[id];
		if (names->count)
			continue;

		struct frame frame = { 0 };
		if (place->type != PLACE_JIT || !namers->name_jit ||
		    !namers->name_jit(names->pid, place->address, names->time_ns, &frame, namers->context))
			frame = (struct frame){ .name = "[unknown]",
						.type = place->type == PLACE_JIT ? FRAME_JIT : FRAME_USER };
		err = append_name(book, id, &frame);
	}
	return err;
}
