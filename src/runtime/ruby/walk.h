/* Ruby's part of runtime/script/walk.h. The state is the running fiber's execution context, whose frames lie in an
 * array that grows downward. */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/script/walk.h"

#define RUBY_WORD sizeof(__u64)
/* Before an environment's flags lie its parent, with tags, and its method. */
#define RUBY_ENVIRONMENT_PARENT (-RUBY_WORD)
#define RUBY_ENVIRONMENT_METHOD (-2 * RUBY_WORD)
#define RUBY_POINTER_TAGS 3ull
#define RUBY_MAX_NESTED_BLOCKS 12
/* How many of a class's variables are looked at. */
#define RUBY_MAX_CLASS_VARIABLES 32

/* Only in 3.1. */
#define RUBY_EMBEDDED_LENGTH_SHIFT 14
#define RUBY_EMBEDDED_LENGTH_MASK 0x1f

/* The table of symbols has an array of arrays, with two items for each serial number. The first is the name. */
#define RUBY_SYMBOLS_BY_SERIAL 16
#define RUBY_SERIALS_PER_ARRAY 512
#define RUBY_ID_SCOPE_BITS 4

#define RUBY_IS_SINGLETON SCRIPT_FIRST_OWN_FLAG

struct ruby_cursor {
	__u64 frame;
	__u64 end;
	__u64 flags; /* of the object that ruby_object() gave last */
	/* What ruby_find_text() gave last. */
	__u64 text;
	__u64 text_bytes;
};

#define RUBY_PROCESS(walk) SCRIPT_OWN(struct ruby_process, (walk)->settings)
#define RUBY_CURSOR(walk) SCRIPT_CURSOR(struct ruby_cursor, walk)

SCRIPT_PART int script_find_shared_state(struct script_walk *walk)
{
	(void)walk;
	return false;
}

SCRIPT_PART int script_is_state(struct script_walk *walk)
{
	if (!walk)
		return false;

	__u64 thread = script_word(walk, walk->state + RUBY_CONTEXT_THREAD);
	if (thread == walk->state ||
	    script_word(walk, thread + RUBY_PROCESS(walk)->layout.thread_context) != walk->state)
		return false;

	/* Ruby's own block has the thread too, a word or two before its context. */
	if (walk->late_word && script_word(walk, walk->late_word - RUBY_WORD) != thread &&
	    script_word(walk, walk->late_word - 2 * RUBY_WORD) != thread)
		return false;

	__u64 stack = script_word(walk, walk->state + RUBY_CONTEXT_STACK);
	__u64 words = script_word(walk, walk->state + RUBY_CONTEXT_STACK_WORDS);
	return stack && words == (__u32)words &&
	       script_word(walk, walk->state + RUBY_CONTEXT_FRAME) - stack <= words * RUBY_WORD;
}

/* The object if it has that type, else 0. While the heap is compacted, a reference may lead to where it was before. */
SCRIPT_PART __u64 ruby_object(struct script_walk *walk, __u64 object, __u32 mask, __u32 type)
{
	if (!walk)
		return 0;

	__u64 flags = object % RUBY_WORD || object < SCRIPT_MIN_ADDRESS ? 0 : script_word(walk, object);
	if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_MOVED) {
		object = script_word(walk, object + RUBY_MOVED_DESTINATION);
		flags = script_word(walk, object);
	}
	RUBY_CURSOR(walk)->flags = flags;
	return (flags & mask) == type ? object : 0;
}

/* 0 if it is no array. */
SCRIPT_PART __u64 ruby_array_item(struct script_walk *walk, __u64 array, __u64 index)
{
	array = ruby_object(walk, array, RUBY_TYPE_MASK, RUBY_TYPE_ARRAY);
	if (!walk || !array)
		return 0;

	bool is_embedded = RUBY_CURSOR(walk)->flags & RUBY_ARRAY_IS_EMBEDDED;
	return script_word(walk,
			   (is_embedded ? array + RUBY_ARRAY_ITEMS : script_word(walk, array + RUBY_ARRAY_POINTER)) +
				   index * RUBY_WORD);
}

/* False if it is no string. */
SCRIPT_INLINE bool ruby_find_text(struct script_walk *walk, __u64 string)
{
	struct ruby_cursor *cursor = RUBY_CURSOR(walk);
	__u64 embedded = RUBY_PROCESS(walk)->layout.string_embedded_text;

	string = ruby_object(walk, string, RUBY_TYPE_MASK, RUBY_TYPE_STRING);
	if (!string)
		return false;

	bool is_on_heap = cursor->flags & RUBY_STRING_IS_ON_HEAP;
	cursor->text = is_on_heap ? script_word(walk, string + RUBY_STRING_POINTER) : string + embedded;
	cursor->text_bytes = is_on_heap || embedded != RUBY_STRING_LENGTH
				     ? script_half_word(walk, string + RUBY_STRING_LENGTH)
				     : cursor->flags >> RUBY_EMBEDDED_LENGTH_SHIFT & RUBY_EMBEDDED_LENGTH_MASK;
	return true;
}

/* A path may be a pair, of which the first is as it was given. */
SCRIPT_PART int ruby_add_text(struct script_walk *walk, __u64 object, int is_path)
{
	if (!walk)
		return SCRIPT_NO_ITEM;

	int seen = script_seen_text(walk, object);
	if (seen != SCRIPT_NO_ITEM ||
	    !ruby_find_text(walk, is_path ? ruby_array_item(walk, object, 0) ?: object : object))
		return seen;
	return script_add_text(walk, object, RUBY_CURSOR(walk)->text, RUBY_CURSOR(walk)->text_bytes, is_path);
}

/* The method that a frame is of, or that its block is written in; 0 if there is none. */
SCRIPT_PART __u64 ruby_find_method(struct script_walk *walk, __u64 environment)
{
	for (int level = 0; walk && level < RUBY_MAX_NESTED_BLOCKS; level++) {
		__u64 word = script_word(walk, environment + RUBY_ENVIRONMENT_METHOD);
		__u64 method = ruby_object(walk, word, RUBY_INTERNAL_MASK, RUBY_INTERNAL_METHOD);
		if (method)
			return method;
		/* Once $~ has been set, it takes the method's place and holds it. */
		if ((RUBY_CURSOR(walk)->flags & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_SPECIAL_VARIABLES)
			return ruby_object(walk, script_word(walk, word + RUBY_SPECIAL_VARIABLES_METHOD),
					   RUBY_INTERNAL_MASK, RUBY_INTERNAL_METHOD);
		if (script_word(walk, environment) & RUBY_ENVIRONMENT_IS_LOCAL)
			return 0;
		environment = script_word(walk, environment + RUBY_ENVIRONMENT_PARENT) & ~RUBY_POINTER_TAGS;
	}
	return 0;
}

/* The two types differ in their lowest bit. */
SCRIPT_INLINE __u64 ruby_class_or_module(struct script_walk *walk, __u64 object)
{
	return ruby_object(walk, object, RUBY_TYPE_MASK & ~(RUBY_TYPE_CLASS ^ RUBY_TYPE_MODULE), RUBY_TYPE_CLASS);
}

/* In 3.1 they are in a hash table, whose entries are in the order in which they were set. */
SCRIPT_PART __u64 ruby_find_in_table(struct script_walk *walk, __u64 class, __u64 id)
{
	__u64 table = script_word(walk, script_word(walk, class + RUBY_CLASS_EXTENSION) + RUBY_EXTENSION_VARIABLES);
	__u64 count = table ? script_word(walk, table + RUBY_TABLE_END) : 0;
	__u64 entry = count ? script_word(walk, table + RUBY_TABLE_ENTRIES) : 0;

	for (__u64 i = 0; i < RUBY_MAX_CLASS_VARIABLES && i < count; i++, entry += RUBY_ENTRY_BYTES)
		if (script_word(walk, entry + RUBY_ENTRY_KEY) == id)
			return script_word(walk, entry + RUBY_ENTRY_KEY + RUBY_WORD);
	return 0;
}

/* In 3.2 they are in an array. The class's shape names the last one, and leads to the shape without that. */
SCRIPT_PART __u64 ruby_find_by_shape(struct script_walk *walk, __u64 class, __u64 id)
{
	if (!walk)
		return 0;

	__u64 machine = script_word(walk, script_word(walk, walk->state + RUBY_CONTEXT_THREAD) + RUBY_THREAD_MACHINE);
	__u64 shapes = script_word(walk, machine + RUBY_MACHINE_SHAPES);
	__u64 number = script_half_word(walk, class + RUBY_OBJECT_SHAPE);
	for (int i = 0; i < RUBY_MAX_CLASS_VARIABLES && number; i++) {
		__u64 shape = shapes + number * RUBY_SHAPE_BYTES;
		if (script_word(walk, shape + RUBY_SHAPE_NAME) == id)
			return script_word(walk,
					   script_word(walk, class + RUBY_CLASS_VARIABLES) +
						   (script_half_word(walk, shape + RUBY_SHAPE_COUNT) - 1) * RUBY_WORD);
		number = script_half_word(walk, shape + RUBY_SHAPE_PARENT);
	}
	return 0;
}

/* `place` is the layout's class_name or singleton_object. */
SCRIPT_INLINE __u64 ruby_class_part(struct script_walk *walk, __u64 class, __u64 place)
{
	switch (RUBY_PROCESS(walk)->layout.class_parts) {
	case RUBY_PARTS_IN_TABLE:
		return ruby_find_in_table(walk, class, place);
	case RUBY_PARTS_BY_SHAPE:
		return ruby_find_by_shape(walk, class, place);
	default:
		return script_word(walk, class + place);
	}
}

SCRIPT_PART int ruby_add_owner(struct script_walk *walk, __u64 method)
{
	if (!walk || !method)
		return false;

	const struct ruby_layout *layout = &RUBY_PROCESS(walk)->layout;
	__u64 owner = ruby_class_or_module(walk, script_word(walk, method + RUBY_METHOD_OWNER));
	__u64 flags = RUBY_CURSOR(walk)->flags;
	if (owner && (flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && flags & layout->class_is_singleton) {
		walk->frame.flags |= RUBY_IS_SINGLETON;
		owner = ruby_class_or_module(walk, ruby_class_part(walk, owner, layout->singleton_object));
	}
	if (owner)
		walk->frame.owner = ruby_add_text(walk, ruby_class_part(walk, owner, layout->class_name), false);
	return true;
}

/* These two return false if the frame cannot be read. */
SCRIPT_INLINE bool ruby_add_c_frame(struct script_walk *walk, __u64 environment)
{
	__u64 method = ruby_find_method(walk, environment);
	if (!method)
		return false;

	const struct ruby_process *process = RUBY_PROCESS(walk);
	script_begin_frame(walk, SCRIPT_IS_BUILT_IN);
	if (process->symbols) {
		__u64 id = script_word(walk, script_word(walk, method + RUBY_METHOD_DEFINITION) + RUBY_DEFINITION_NAME);
		__u64 serial = id > process->layout.last_operator ? id >> RUBY_ID_SCOPE_BITS : id;
		__u64 arrays = script_word(walk, walk->base + process->symbols + RUBY_SYMBOLS_BY_SERIAL);
		__u64 array = ruby_array_item(walk, arrays, serial / RUBY_SERIALS_PER_ARRAY);
		walk->frame.name =
			ruby_add_text(walk, ruby_array_item(walk, array, serial % RUBY_SERIALS_PER_ARRAY * 2), false);
	}
	ruby_add_owner(walk, method);
	return script_add_frame(walk, 0, 0);
}

SCRIPT_INLINE bool ruby_add_code_frame(struct script_walk *walk, __u64 frame, __u64 environment, __u64 flags)
{
	__u64 code =
		ruby_object(walk, script_word(walk, frame + RUBY_FRAME_CODE), RUBY_INTERNAL_MASK, RUBY_INTERNAL_CODE);
	if (!code)
		return false;

	__u64 body = script_word(walk, code + RUBY_CODE_BODY);
	script_begin_frame(walk, flags & RUBY_FRAME_IS_FINISH ? SCRIPT_ENDS_CALL : 0);
	walk->frame.name = ruby_add_text(walk, script_word(walk, body + RUBY_BODY_LABEL), false);
	walk->frame.file = ruby_add_text(walk, script_word(walk, body + RUBY_BODY_PATH), true);
	if (walk->frame.name == SCRIPT_NO_ITEM || walk->frame.file == SCRIPT_NO_ITEM)
		return false;
	ruby_add_owner(walk, ruby_find_method(walk, environment));
	if (!walk->settings.wants_lines)
		return script_add_frame(walk, 0, 0);

	__u64 bytes =
		script_word(walk, frame + RUBY_FRAME_INSTRUCTION) - script_word(walk, body + RUBY_BODY_INSTRUCTIONS);
	return script_add_frame(walk, body, bytes / RUBY_WORD);
}

SCRIPT_PART int script_step(struct script_walk *walk)
{
	if (!walk)
		return false;

	struct ruby_cursor *cursor = RUBY_CURSOR(walk);
	bool is_leaf = !cursor->end;
	if (is_leaf) {
		cursor->frame = script_word(walk, walk->state + RUBY_CONTEXT_FRAME);
		cursor->end = script_word(walk, walk->state + RUBY_CONTEXT_STACK) +
			      script_word(walk, walk->state + RUBY_CONTEXT_STACK_WORDS) * RUBY_WORD;
	}
	if (cursor->frame >= cursor->end)
		return script_stop(walk, SCRIPT_END_ROOT);

	__u64 environment = script_word(walk, cursor->frame + RUBY_FRAME_ENVIRONMENT);
	__u64 flags = script_word(walk, environment), kind = flags & RUBY_FRAME_KIND_MASK;
	/* A backtrace leaves out the other frames of C code too. */
	bool is_read = flags % 2;
	if (kind == RUBY_FRAME_KIND_C_METHOD)
		is_read = ruby_add_c_frame(walk, environment);
	else if (is_read && kind != RUBY_FRAME_KIND_DUMMY && !(flags & RUBY_FRAME_IS_C))
		is_read = ruby_add_code_frame(walk, cursor->frame, environment, flags);

	/* Only the leaf may be half written. */
	cursor->frame += RUBY_PROCESS(walk)->layout.frame_bytes;
	return is_read || is_leaf ? true : script_stop(walk, SCRIPT_END_UNREADABLE);
}
