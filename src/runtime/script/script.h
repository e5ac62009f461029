/* The operations that interpreters have in common. A language adds recognize(), its walk.h and how it writes names. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/script/record.h"

/* Room for a function's name with its owner. */
#define SCRIPT_FUNCTION_BYTES (2 * SCRIPT_MAX_TEXT_BYTES + 32)

struct script_file;

struct script_language {
	/* script_walk_afresh(), as the language's walk.h makes it. */
	size_t (*walk)(struct script_walk *walk);
	/* Without the file. */
	void (*name_function)(const struct script_frame *frame, char ret[SCRIPT_FUNCTION_BYTES]);
	/* For a frame whose place has code. 0 if the line cannot be read now. */
	uint32_t (*find_line)(const struct script_file *file, struct target_reader *memory,
			      const struct script_frame *frame);
	/* May be NULL. Whether this code, which is in no file, is what the interpreter made of a script. */
	bool (*is_compiled_script)(const struct unwind_frame *frame);
	/* These two may be NULL. They tell where a thread or fiber that the interpreter started begins, if the native
	 * walk cannot: by the last native frame, which is the interpreter's, or else by the outermost of the script's.
	 */
	bool (*is_thread_start)(const struct unwind_frame *last);
	bool (*may_begin_fiber)(const struct script_frame *outermost);
	/* That code runs in its evaluator's native frame, and not in one of its own. */
	bool compiles_into_evaluator;
};

#define SCRIPT_EVALUATORS 2

/* What recognize() fills in, and then an instance's state, which has the process's addresses. */
struct script_file {
	const struct script_language *language;
	/* Any address in the file, which those in the settings count from. */
	uint64_t base;
	/* The function that is called for each call into the interpreter, and another form or part of it. */
	struct object_symbol evaluators[SCRIPT_EVALUATORS];
	struct script_settings settings;
	/* For the language's use outside the walk. */
	const void *version;
	uint64_t body_offset;
};

int script_attach(struct runtime_instance *instance, const void *data, uint64_t bias);
void script_detach(struct runtime_instance *instance);
int script_splice(struct runtime_instance *instance, const struct runtime_sample *sample,
		  const struct runtime_stack *stack, struct runtime_stack *ret);
void script_name(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
		 struct runtime_namer *namer);

/* To begin a struct runtime_ops with. */
#define SCRIPT_OPS                                                                                                     \
	.file_bytes = sizeof(struct script_file), .attach = script_attach, .detach = script_detach,                    \
	.splice = script_splice, .name = script_name

static inline bool script_has_symbol(struct object *object, const char *name)
{
	return object_find_symbol(object, name, &(struct object_symbol){ 0 }) == 0;
}
