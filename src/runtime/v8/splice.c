#include "runtime/v8/splice.h"

#include "runtime/cache.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/names.h"

struct splice {
	struct runtime_instance *instance;
	const struct runtime_sample *sample;
	const struct v8_file *file;
	/* One for each frame of the stack. */
	ARRAY(struct v8_frame) frames;
	struct v8_place *sleeper;
	struct v8_record record;
	/* From a note's type and address to its function or hash. */
	struct table notes;
};

static void splice_release_cleanup(struct splice *splice)
{
	ARRAY_FOREACH(frame, splice->frames)
		cache_entry_drop(frame->place);
	free(splice->frames.items);
	cache_entry_drop(splice->sleeper);
	table_release(&splice->notes);
}

static bool is_leaf(const struct splice *splice, const struct unwind_frame *native)
{
	return native == splice->sample->native->frames;
}

/* Whether the frame pointer is this frame's own, and the words below it have been written. */
static bool has_made_frame(const struct splice *splice, const struct unwind_frame *native)
{
	bool is_own = native->cfa ? native->cfa == native->fp + V8_LINK_BYTES : !is_leaf(splice, native);
	return is_own && native->fp >= native->sp + V8_FUNCTION_BELOW;
}

/* 0 unless the frame is of a stub, a regular expression or WebAssembly. */
static uint8_t marker_of(const struct splice *splice, const struct unwind_frame *native)
{
	uint64_t word = v8_stack_word(splice->sample, native->fp - V8_CONTEXT_BELOW);
	return has_made_frame(splice, native) && word <= UINT8_MAX ? word : 0;
}

static struct v8_frame describe(const struct splice *splice, const struct unwind_frame *native)
{
	uint64_t closure = has_made_frame(splice, native) ? v8_closure_at(splice->sample, native->fp) : 0;
	struct v8_frame frame = { 0 };

	/* A function in C++ may save two objects in just the same places. */
	if (closure && v8_is_generated(native))
		frame = (struct v8_frame){ .fp = native->fp, .closure = closure };
	if (native->code.kind == UNWIND_CODE_JIT && !marker_of(splice, native)) {
		frame.address.is_return = !is_leaf(splice, native);
		frame.address.pc = native->address + frame.address.is_return;
	}
	return frame;
}

static uint64_t frame_key(uint32_t where)
{
	return (uint64_t)where << CHAR_BIT | V8_ITEM_FRAME;
}

static uint64_t code_key(uint64_t address)
{
	return (uint32_t)(address << CHAR_BIT) | V8_ITEM_CODE;
}

static uint32_t find_note(const struct splice *splice, uint64_t key)
{
	const uint32_t *value = table_find(&splice->notes, &key);
	return value ? *value : 0;
}

static int index_notes(struct splice *splice)
{
	struct v8_record record = splice->record;

	for (struct v8_note note; v8_record_next(&record, &note);) {
		bool is_frame = note.type == V8_ITEM_FRAME;
		uint64_t key = is_frame ? frame_key(note.frame.where) : code_key(note.code.address);
		uint32_t *value = table_insert(&splice->notes, &key, NULL);
		if (!value)
			return -ENOMEM;
		*value = is_frame ? note.frame.function : note.code.hash;
	}
	ARRAY_FOREACH(frame, splice->frames) {
		frame->function = frame->fp ? find_note(splice, frame_key(frame->fp)) : V8_NO_ITEM;
		frame->address.hash = frame->address.pc ? find_note(splice, code_key(frame->address.pc)) : 0;
	}
	return 0;
}

/* Returns how many frames the place has, or 0 unless it is in this function's optimized code. */
static size_t count_frames(const struct v8_place *place, const struct v8_function *function)
{
	if (!place || place->kind != V8_CODE_OPTIMIZED)
		return 0;

	struct v8_record record = v8_place_record(place);
	struct v8_function owner = { 0 };
	size_t count = 0;
	for (struct v8_note note; v8_record_next(&record, &note); count++)
		if (note.type == V8_ITEM_FRAME)
			v8_record_function(&record, note.frame.function, &owner);
	return v8_function_equals(&owner, function) ? count : 0;
}

/* On its way in, a function is in a register. On its way out, it is still in the frame that it has just left. Either
 * could also be some other function, so it counts only if the code is its own. */
static bool find_frameless(const struct splice *splice, const struct unwind_frame *native, const struct v8_frame *frame,
			   struct v8_function *ret)
{
	const uint32_t places[] = { V8_IN_REGISTER, native->cfa - V8_LINK_BYTES };

	for (size_t i = 0; is_leaf(splice, native) && i < LENGTH(places); i++)
		if (v8_record_function(&splice->record, find_note(splice, frame_key(places[i])), ret) &&
		    count_frames(frame->place, ret))
			return true;
	return false;
}

static bool is_regexp(const struct splice *splice, const struct unwind_frame *native, const struct v8_frame *frame)
{
	return (frame->place && frame->place->kind == V8_CODE_REGEXP) ||
	       (splice->file->regexp_marker && marker_of(splice, native) == splice->file->regexp_marker);
}

/* What has no name stays as it is, for a perf map to name. */
static int add_compiled(struct splice *splice, const struct runtime_frame *original, const struct v8_frame *frame,
			struct runtime_stack *ret)
{
	const struct unwind_frame *native = original->native;
	struct v8_function function, frameless;

	if (is_regexp(splice, native, frame))
		return v8_names_add_regexp(ret, splice->instance, native);

	bool is_known = v8_record_function(&splice->record, frame->function, &function);
	size_t frames = is_known ? count_frames(frame->place, &function) : 0;
	/* If it was taken for a leaf that has its frame, then that is its caller's. */
	bool is_frameless = !frames && find_frameless(splice, native, frame, &frameless);
	if (is_frameless && v8_names_add(ret, splice->instance, native, &splice->record, &frameless, NULL))
		return -ENOMEM;
	if (is_known)
		return v8_names_add(ret, splice->instance, native, &splice->record, &function,
				    frames > !splice->instance->options->lines ? frame->place : NULL);
	return is_frameless && !frame->fp ? 0 : runtime_stack_add_copy(ret, original);
}

/* The frame of the interpreter or of one of V8's built-in functions. */
static int add_built_in(struct splice *splice, const struct runtime_frame *original, const struct v8_frame *frame,
			struct runtime_stack *ret)
{
	struct v8_function function;
	bool is_known = v8_record_function(&splice->record, frame->function, &function);

	if (is_known && !function.item.script && (splice->file->names_built_ins || !function.item.name))
		return runtime_stack_add_copy(ret, original);
	/* A leaf may be a helper that runs in its caller's frame. */
	if (is_leaf(splice, original->native) && runtime_stack_add_copy(ret, original))
		return -ENOMEM;
	if (is_known)
		return v8_names_add(ret, splice->instance, original->native, &splice->record, &function, NULL);

	bool follows_mark = ret->frames.count && ret->frames.items[ret->frames.count - 1].marker;
	return follows_mark ? 0 : runtime_stack_add_missing(ret, splice->instance);
}

static int write_stack(struct splice *splice, const struct runtime_stack *stack, struct runtime_stack *ret)
{
	int err = 0;

	for (size_t i = 0; !err && i < stack->frames.count; i++) {
		const struct runtime_frame *original = &stack->frames.items[i];
		const struct v8_frame *frame = &splice->frames.items[i];

		if (runtime_frame_is_native(original) && original->native->code.kind == UNWIND_CODE_JIT)
			err = add_compiled(splice, original, frame, ret);
		else if (frame->fp)
			err = add_built_in(splice, original, frame, ret);
		else
			err = runtime_stack_add_copy(ret, original);
	}
	return err ? -ENOMEM : 1;
}

int v8_splice(struct runtime_instance *instance, const struct runtime_sample *sample, const struct runtime_stack *stack,
	      struct runtime_stack *ret)
{
	const struct v8_process *v8 = instance->state;
	CLEANUP(splice_release)
	struct splice splice = { instance, sample, &v8->file, .notes = TABLE_OF(uint64_t, uint32_t) };
	bool has_work = false;

	if (ARRAY_RESERVE(splice.frames, stack->frames.count))
		return -ENOMEM;
	ARRAY_FOREACH(original, stack->frames) {
		bool is_native = runtime_frame_is_native(original);
		struct v8_frame frame = is_native ? describe(&splice, original->native) : (struct v8_frame){ 0 };
		splice.frames.items[splice.frames.count++] = frame;
		has_work |= frame.fp || (is_native && original->native->code.kind == UNWIND_CODE_JIT);
	}
	if (!has_work)
		return 0;

	struct reader notes = runtime_record(instance, sample);
	if (!notes.size && sample->sleeper_tid)
		splice.sleeper =
			v8_heap_read_sleeper(instance, sample->sleeper_tid, splice.frames.items, splice.frames.count);
	splice.record = splice.sleeper ? v8_place_record(splice.sleeper) : v8_record_of(notes.bytes, notes.size);
	if (index_notes(&splice))
		return -ENOMEM;

	v8_heap_find_places(instance, splice.record.tid, splice.frames.items, splice.frames.count);
	ARRAY_FOREACH(frame, splice.frames)
		ret->may_vary |= frame->address.hash && !frame->place;
	return ARRAY_RESERVE(ret->frames, stack->frames.count) ?: write_stack(&splice, stack, ret);
}
