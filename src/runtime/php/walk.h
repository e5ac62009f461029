/* PHP's part of runtime/script/walk.h. The state is the executor's globals, or in a thread-safe build the thread's
 * block of all globals. */
#pragma once

#include "runtime/php/layout.h"
#include "runtime/script/walk.h"

/* A thread's block begins with a pointer, a count and pthread_self(). Its headers do not show it. */
#define PHP_BLOCK_THREAD 16
#define PHP_MAX_DESCRIPTOR_BYTES 3072
#define PHP_MAX_RESOURCES 4096

struct php_cursor {
	__u64 has_begun;
	__u64 frame;
	/* While generators that wait in `yield from` are added: the one that is looked at, and the last one added. */
	__u64 generator;
	__u64 added_generator;
};

#define PHP_PROCESS(walk) SCRIPT_OWN(struct php_process, (walk)->settings)
#define PHP_CURSOR(walk) SCRIPT_CURSOR(struct php_cursor, walk)

SCRIPT_PART int script_find_shared_state(struct script_walk *walk)
{
	if (!walk)
		return false;

	walk->state = walk->base;
	return !PHP_PROCESS(walk)->is_thread_safe;
}

/* On arm64 pthread_self() lies a little below the thread pointer. The C library's own lists lead to words like that
 * too, but have no count before them. */
SCRIPT_PART int script_is_state(struct script_walk *walk)
{
	return walk &&
	       walk->thread_pointer - script_word(walk, walk->state + PHP_BLOCK_THREAD) <= PHP_MAX_DESCRIPTOR_BYTES &&
	       script_half_word(walk, walk->state + sizeof(__u64)) - 1 < PHP_MAX_RESOURCES &&
	       script_word(walk, walk->state) >= SCRIPT_MIN_ADDRESS;
}

SCRIPT_PART int php_add_text(struct script_walk *walk, __u64 string, int is_path)
{
	if (!walk || !string)
		return SCRIPT_NO_ITEM;

	int seen = script_seen_text(walk, string);
	if (seen != SCRIPT_NO_ITEM ||
	    (script_half_word(walk, string + PHP_STRING_TYPE) & PHP_TYPE_MASK) != PHP_TYPE_STRING)
		return seen;
	return script_add_text(walk, string, string + PHP_STRING_TEXT,
			       (__u32)script_word(walk, string + PHP_STRING_LENGTH), is_path);
}

/* False if the frame has no function that can be read. */
SCRIPT_PART int php_add_frame(struct script_walk *walk, __u64 frame, int may_end_call)
{
	if (!walk)
		return false;

	__u64 function = script_word(walk, frame + PHP_FRAME_FUNCTION);
	__u8 type = script_word(walk, function);
	if (type != PHP_FUNCTION_IS_INTERNAL && type != PHP_FUNCTION_IS_USER && type != PHP_FUNCTION_IS_EVAL)
		return false;

	/* A fiber begins in a function that has no name. */
	__u64 name = script_word(walk, function + PHP_FUNCTION_NAME);
	if (type == PHP_FUNCTION_IS_INTERNAL && !name) {
		walk->stack.is_in_fiber = true;
		return true;
	}

	script_begin_frame(walk, type == PHP_FUNCTION_IS_INTERNAL ? SCRIPT_IS_BUILT_IN : 0);
	if (name) {
		__u64 class = script_word(walk, function + PHP_FUNCTION_CLASS);
		walk->frame.name = php_add_text(walk, name, false);
		if (walk->frame.name == SCRIPT_NO_ITEM)
			return false;
		if (class)
			walk->frame.owner = php_add_text(walk, script_word(walk, class + PHP_CLASS_NAME), false);
	}
	if (type == PHP_FUNCTION_IS_INTERNAL)
		return script_add_frame(walk, 0, 0);

	walk->frame.file =
		php_add_text(walk, script_word(walk, function + PHP_PROCESS(walk)->layout.function_file), true);
	if (walk->frame.file == SCRIPT_NO_ITEM)
		return false;
	if (may_end_call && script_half_word(walk, frame + PHP_FRAME_CALL_INFO) & PHP_CALL_IS_TOP)
		walk->frame.flags |= SCRIPT_ENDS_CALL;

	__u32 line = 0;
	if (walk->settings.wants_lines)
		line = script_half_word(walk, script_word(walk, frame + PHP_FRAME_INSTRUCTION) + PHP_INSTRUCTION_LINE);
	return script_add_frame(walk, 0, line);
}

SCRIPT_INLINE int php_go_to_caller(struct script_walk *walk)
{
	struct php_cursor *cursor = PHP_CURSOR(walk);

	cursor->frame = script_word(walk, cursor->frame + PHP_FRAME_PREVIOUS);
	return cursor->frame ? true : script_stop(walk, SCRIPT_END_ROOT);
}

/* One frame without a function stands for all the generators that have delegated to the running one. It has the
 * outermost, and each has the next. They are wanted the other way round, so the list is gone through once for each. */
SCRIPT_PART int php_generator_step(struct script_walk *walk)
{
	if (!walk)
		return false;

	struct php_cursor *cursor = PHP_CURSOR(walk);
	__u64 outermost = script_word(walk, cursor->frame + PHP_FRAME_OBJECT);
	__u64 generator = cursor->generator ?: outermost;
	__u64 delegate = script_word(walk, generator + PHP_GENERATOR_DELEGATE);

	if (delegate != cursor->added_generator) {
		cursor->generator = delegate;
		return delegate ? true : script_stop(walk, SCRIPT_END_UNREADABLE);
	}
	/* The last in the list is the running one, which has its own frame. */
	if (delegate && !php_add_frame(walk, script_word(walk, generator + PHP_GENERATOR_FRAME), false))
		return script_stop(walk, SCRIPT_END_UNREADABLE);

	cursor->generator = 0;
	cursor->added_generator = generator == outermost ? 0 : generator;
	return generator == outermost ? php_go_to_caller(walk) : true;
}

SCRIPT_PART int script_step(struct script_walk *walk)
{
	if (!walk)
		return false;

	const struct php_process *process = PHP_PROCESS(walk);
	struct php_cursor *cursor = PHP_CURSOR(walk);
	bool is_leaf = !cursor->has_begun;
	if (is_leaf) {
		__u64 globals = walk->state + (process->is_thread_safe ? script_word(walk, walk->base) : 0);
		cursor->has_begun = true;
		cursor->frame = script_word(walk, globals + process->layout.globals_frame);
		if (!cursor->frame)
			return script_stop(walk, SCRIPT_END_NO_FRAMES);
	}

	if (!script_word(walk, cursor->frame + PHP_FRAME_FUNCTION)) {
		/* Before 8.2, C code that calls PHP leaves a frame of zeroes. */
		__u8 type = script_half_word(walk, cursor->frame + PHP_FRAME_CALL_INFO);
		if (type == PHP_TYPE_OBJECT)
			return php_generator_step(walk);
		if (script_read(walk, &walk->word, sizeof(walk->word), cursor->frame))
			return script_stop(walk, SCRIPT_END_UNREADABLE);
	} else if (!php_add_frame(walk, cursor->frame, true) && !is_leaf) {
		/* Only the leaf may be of a file or a closure that is being freed as it returns. */
		return script_stop(walk, SCRIPT_END_UNREADABLE);
	}
	return php_go_to_caller(walk);
}
