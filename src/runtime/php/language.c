#include "runtime/php/language.h"

#include "runtime/php/walk.h"

static size_t walk_thread(struct script_walk *walk)
{
	return script_walk_afresh(walk);
}

/* As debug_backtrace() has them. Code outside any function has no name. */
static void name_function(const struct script_frame *frame, char ret[SCRIPT_FUNCTION_BYTES])
{
	snprintf(ret, SCRIPT_FUNCTION_BYTES, "%s%s%s", frame->owner, frame->owner[0] ? "::" : "",
		 frame->name[0] ? frame->name : "{main}");
}

/* OPcache compiles into the memory that the workers share, which has an inode. PCRE's compiler does not. */
static bool is_compiled_script(const struct unwind_frame *frame)
{
	return ((const struct mapping *)frame->code.mapping)->file.inode;
}

const struct script_language php_language = {
	.walk = walk_thread,
	.name_function = name_function,
	.is_compiled_script = is_compiled_script,
	.compiles_into_evaluator = true,
};
