#include "runtime/v8/names.h"

#include "runtime/perf_map/name.h"

/* In place of a script, for what V8 itself provides. */
#define NO_SCRIPT "native"

struct request {
	const struct v8_record *record;
	const struct v8_function *function;
	const struct v8_place *place;
};

int v8_names_add(struct runtime_stack *stack, struct runtime_instance *instance, const struct unwind_frame *native,
		 const struct v8_record *record, const struct v8_function *function, const struct v8_place *place)
{
	uint64_t hashes[] = {
		v8_record_text_hash(record, function->item.name),
		v8_record_text_hash(record, function->script.name),
		function->item.start,
		place ? hash_bytes(place->record, place->record_bytes) : 0,
	};
	struct runtime_key key = { { record->tid, function->script.id, function->item.number,
				     hash_bytes(hashes, sizeof(hashes)) } };

	return runtime_stack_add_key(stack, instance, native, &key, &(struct request){ record, function, place });
}

int v8_names_add_regexp(struct runtime_stack *stack, struct runtime_instance *instance,
			const struct unwind_frame *native)
{
	return runtime_stack_add_key(stack, instance, native, &(struct runtime_key){ 0 }, NULL);
}

static uint32_t find_line(struct runtime_instance *instance, const struct v8_record *record,
			  const struct v8_function *function, int32_t position, struct runtime_namer *namer)
{
	int line = function->item.script ? v8_heap_find_line(instance, record, &function->script, position) : 0;

	if (line < 0)
		runtime_namer_set_provisional(namer);
	return MAX(line, 0);
}

static void add_function(struct runtime_instance *instance, const struct v8_record *record,
			 const struct v8_function *function, int32_t position, struct runtime_namer *namer)
{
	struct v8_text name, script;
	char shown[JIT_NAME_BYTES];

	v8_record_text(record, function->item.name, &name);
	v8_record_text(record, function->script.name, &script);
	jit_name_of_javascript(name.utf8, function->item.script ? script.utf8 : NO_SCRIPT,
			       *name.utf8 ? 0 : find_line(instance, record, function, function->item.start, namer),
			       shown);
	runtime_namer_add(namer, shown, script.utf8,
			  instance->options->lines ? find_line(instance, record, function, position, namer) : 0);
}

void v8_names_find(struct runtime_instance *instance, UNUSED const struct runtime_key *key, const void *context,
		   struct runtime_namer *namer)
{
	const struct request *request = context;

	if (!request) {
		runtime_namer_add(namer, "RegExp (" NO_SCRIPT ")", NULL, 0);
		return;
	}
	if (!request->place) {
		add_function(instance, request->record, request->function, V8_NO_POSITION, namer);
		return;
	}

	struct v8_record record = v8_place_record(request->place);
	struct v8_function function;
	for (struct v8_note note; v8_record_next(&record, &note);)
		if (note.type == V8_ITEM_FRAME && v8_record_function(&record, note.frame.function, &function))
			add_function(instance, &record, &function, (int32_t)note.frame.where, namer);
}
