/* Perl's part of runtime/script/walk.h. The state is the interpreter. A context names the sub that was called, and has
 * the caller's statement; so a frame's line comes from the context inside it. */
#pragma once

#include "runtime/perl/layout.h"
#include "runtime/script/walk.h"

#define PERL_WORD sizeof(__u64)
/* The glob of a file is named "_<FILE". */
#define PERL_FILE_GLOB_PREFIX 2

#define PERL_IS_EVAL SCRIPT_FIRST_OWN_FLAG
#define PERL_IS_MAIN (SCRIPT_FIRST_OWN_FLAG << 1)

struct perl_cursor {
	__u64 stack;
	__u64 contexts;
	/* How many of this stack's contexts are left. */
	__u64 left;
	/* What is running in the frame that comes next. */
	__u64 statement;
	__u64 is_leaf;
};

#define PERL_PROCESS(walk) SCRIPT_OWN(struct perl_process, (walk)->settings)
#define PERL_CURSOR(walk) SCRIPT_CURSOR(struct perl_cursor, walk)

SCRIPT_PART int script_find_shared_state(struct script_walk *walk)
{
	return walk && !PERL_PROCESS(walk)->has_threads;
}

SCRIPT_PART int script_is_state(struct script_walk *walk)
{
	/* However it was loaded, Perl gives its interpreter to pthread_setspecific(). */
	if (!walk || walk->late_word)
		return false;

	__u64 values = script_word(walk, walk->state + PERL_PROCESS(walk)->layout.interpreter_values);
	__u64 stack = script_word(walk, walk->state + PERL_PROCESS(walk)->layout.interpreter_stack);
	return values && values != stack && script_word(walk, stack + PERL_STACK_VALUES) == values &&
	       (script_half_word(walk, values + PERL_VALUE_FLAGS) & PERL_TYPE_MASK) == PERL_TYPE_ARRAY;
}

/* A value's body, or 0 if it has another type. */
SCRIPT_PART __u64 perl_body(struct script_walk *walk, __u64 value, __u32 type)
{
	return (script_half_word(walk, value + PERL_VALUE_FLAGS) & PERL_TYPE_MASK) == type ? script_word(walk, value)
											   : 0;
}

SCRIPT_PART int perl_add_key(struct script_walk *walk, __u64 key, int is_file)
{
	if (!walk || !key)
		return SCRIPT_NO_ITEM;

	int seen = script_seen_text(walk, key);
	__u32 skipped = is_file ? PERL_FILE_GLOB_PREFIX : 0;
	if (seen != SCRIPT_NO_ITEM)
		return seen;
	return script_add_text(walk, key, key + PERL_KEY_TEXT + skipped,
			       script_half_word(walk, key + PERL_KEY_LENGTH) - skipped, is_file);
}

SCRIPT_INLINE int perl_add_c_string(struct script_walk *walk, __u64 string)
{
	int seen = script_seen_text(walk, string);
	return seen != SCRIPT_NO_ITEM ? seen : script_add_text(walk, string, string, SCRIPT_UNTIL_NUL, true);
}

SCRIPT_PART int perl_add_package(struct script_walk *walk, __u64 hash)
{
	__u64 body = perl_body(walk, hash, PERL_TYPE_HASH);
	if (!walk || !body || !(script_half_word(walk, hash + PERL_VALUE_FLAGS) & PERL_HASH_HAS_EXTRA))
		return SCRIPT_NO_ITEM;

	__u64 extra = body + PERL_HASH_BODY_BYTES;
	if (!PERL_PROCESS(walk)->layout.has_extra_in_body)
		extra = script_word(walk, hash + PERL_VALUE_ITEMS) +
			(script_word(walk, body + PERL_HASH_LAST_BUCKET) + 1) * PERL_WORD;

	/* A package that has aliases has a list of names. */
	__u64 name = script_word(walk, extra);
	return perl_add_key(
		walk, script_half_word(walk, extra + PERL_EXTRA_NAME_COUNT) ? script_word(walk, name) : name, false);
}

SCRIPT_INLINE __u32 perl_line(struct script_walk *walk)
{
	return walk->settings.wants_lines ? script_half_word(walk, PERL_CURSOR(walk)->statement + PERL_STATEMENT_LINE)
					  : 0;
}

/* For code outside any sub. */
SCRIPT_PART int perl_add_file_frame(struct script_walk *walk, __u32 flags)
{
	if (!walk)
		return false;

	__u64 file = script_word(walk, PERL_CURSOR(walk)->statement + PERL_STATEMENT_FILE);
	script_begin_frame(walk, flags);
	if (PERL_PROCESS(walk)->has_threads)
		walk->frame.file = perl_add_c_string(walk, file);
	else
		walk->frame.file = perl_add_key(
			walk, script_word(walk, perl_body(walk, file, PERL_TYPE_GLOB) + PERL_GLOB_NAME), true);
	return script_add_frame(walk, 0, perl_line(walk));
}

/* False if it cannot be read. */
SCRIPT_PART int perl_add_sub_frame(struct script_walk *walk, __u64 context, __u32 flags)
{
	__u64 body = perl_body(walk, script_word(walk, context + PERL_CONTEXT_SUB), PERL_TYPE_SUB);
	if (!walk || !body)
		return false;
	/* A new context counts before it is filled in, and until then has the last sub that ran at this depth. */
	if (PERL_CURSOR(walk)->is_leaf && script_half_word(walk, body + PERL_SUB_DEPTH) !=
						  script_half_word(walk, context + PERL_CONTEXT_OLD_DEPTH) + 1)
		return false;

	__u64 name = script_word(walk, body + PERL_SUB_NAME), package = script_word(walk, body + PERL_SUB_PACKAGE);
	if (!(script_half_word(walk, body + PERL_SUB_FLAGS) & PERL_SUB_HAS_OWN_NAME)) {
		__u64 glob = perl_body(walk, name, PERL_TYPE_GLOB);
		name = script_word(walk, glob + PERL_GLOB_NAME);
		package = script_word(walk, glob + PERL_GLOB_PACKAGE);
	}

	script_begin_frame(walk, flags);
	walk->frame.name = perl_add_key(walk, name, false);
	walk->frame.owner = perl_add_package(walk, package);
	walk->frame.file = perl_add_c_string(walk, script_word(walk, body + PERL_SUB_FILE));
	/* A sub that has only just been entered has no statement of its own yet. */
	bool has_begun = PERL_CURSOR(walk)->statement != script_word(walk, context + PERL_CONTEXT_STATEMENT);
	return script_add_frame(walk, 0, has_begun ? perl_line(walk) : 0);
}

SCRIPT_INLINE void perl_enter_stack(struct script_walk *walk, __u64 stack)
{
	struct perl_cursor *cursor = PERL_CURSOR(walk);

	cursor->stack = stack;
	cursor->contexts = script_word(walk, stack + PERL_STACK_CONTEXTS);
	cursor->left = (__u32)(script_half_word(walk, stack + PERL_STACK_TOP) + 1);
}

/* Takes one context. A block or a loop adds nothing. */
SCRIPT_PART int perl_context_step(struct script_walk *walk)
{
	if (!walk)
		return false;

	struct perl_cursor *cursor = PERL_CURSOR(walk);
	__u64 context = cursor->contexts + --cursor->left * PERL_CONTEXT_BYTES;
	__u32 head = script_half_word(walk, context), type = head & PERL_CONTEXT_TYPE_MASK;
	bool is_frame = type == PERL_CONTEXT_IS_SUB || (type == PERL_CONTEXT_IS_EVAL && !(head & PERL_EVAL_IS_BLOCK));

	if (is_frame) {
		/* What C code has called has no operation to return to. */
		__u32 flags = script_word(walk, context + PERL_CONTEXT_RETURN) ? 0 : SCRIPT_ENDS_CALL;
		if (type == PERL_CONTEXT_IS_SUB ? perl_add_sub_frame(walk, context, flags)
						: perl_add_file_frame(walk, PERL_IS_EVAL))
			cursor->statement = script_word(walk, context + PERL_CONTEXT_STATEMENT);
		else if (!cursor->is_leaf)
			return script_stop(walk, SCRIPT_END_UNREADABLE);
	}
	cursor->is_leaf = false;
	return true;
}

SCRIPT_PART int script_step(struct script_walk *walk)
{
	if (!walk)
		return false;

	const struct perl_process *process = PERL_PROCESS(walk);
	struct perl_cursor *cursor = PERL_CURSOR(walk);
	if (!cursor->stack) {
		bool is_own = process->has_threads;
		cursor->is_leaf = true;
		cursor->statement = script_word(walk, is_own ? walk->state + process->layout.interpreter_statement
							     : walk->base + process->statement);
		perl_enter_stack(walk, script_word(walk, is_own ? walk->state + process->layout.interpreter_stack
								: walk->base + process->stack));
	}
	if (!cursor->contexts)
		return script_stop(walk, SCRIPT_END_UNREADABLE);
	if (cursor->left)
		return perl_context_step(walk);

	/* Sorts, signals and overloaded operators each run on a stack of their own. */
	__u64 previous = script_word(walk, cursor->stack + PERL_STACK_PREVIOUS);
	if (previous) {
		perl_enter_stack(walk, previous);
		return true;
	}
	perl_add_file_frame(walk, PERL_IS_MAIN | SCRIPT_ENDS_CALL);
	return script_stop(walk, SCRIPT_END_ROOT);
}
