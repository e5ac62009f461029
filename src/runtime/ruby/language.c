#include "runtime/ruby/language.h"

#include <string.h>

#include "runtime/ruby/lines.h"
#include "runtime/ruby/walk.h"

#define WITHIN " in "
#define MIN_THREAD_FRAME_BYTES (512 * KIB)

static size_t walk_thread(struct script_walk *walk)
{
	return script_walk_afresh(walk);
}

/* As a backtrace has them since 3.4: `block in Shop#sell`, `Shop.open`. What is no method is in angle brackets, and a
 * class that has no name begins with '#'. */
static void name_function(const struct script_frame *frame, char ret[SCRIPT_FUNCTION_BYTES])
{
	const char *method = frame->name;
	for (const char *within; (within = strstr(method, WITHIN));)
		method = within + strlen(WITHIN);

	bool is_method = method[0] != '<' || !strchr(method + 1, '>') || strcmp(method, "<=>") == 0;
	bool has_owner = is_method && frame->owner[0] && frame->owner[0] != '#';
	int length = snprintf(ret, SCRIPT_FUNCTION_BYTES, "%.*s", (int)(method - frame->name), frame->name);
	snprintf(ret + length, SCRIPT_FUNCTION_BYTES - length, "%s%s%s", has_owner ? frame->owner : "",
		 !has_owner                         ? ""
		 : frame->flags & RUBY_IS_SINGLETON ? "."
						    : "#",
		 method[0] ? method : "[unknown]");
}

/* Whether the string ends with what was recorded of it. */
static bool has_text(struct script_walk *walk, uint64_t string, const char *recorded)
{
	const struct ruby_cursor *cursor = RUBY_CURSOR(walk);
	size_t length = strlen(recorded);
	char text[SCRIPT_MAX_TEXT_BYTES];

	return ruby_find_text(walk, string) && cursor->text_bytes >= length &&
	       !script_read(walk, text, length, cursor->text + cursor->text_bytes - length) &&
	       memcmp(text, recorded, length) == 0;
}

/* The code may have been freed since the sample, so it must still have its name and its file. */
static uint32_t find_line(const struct script_file *file, struct target_reader *reader,
			  const struct script_frame *frame)
{
	const struct ruby_version *version = file->version;
	struct script_memory memory = { reader, NULL };
	struct script_walk walk = { .settings = file->settings, .context = (uintptr_t)&memory };
	uint64_t body = frame->place.code, path = script_word(&walk, body + RUBY_BODY_PATH);

	if (frame->place.position > script_half_word(&walk, body + RUBY_BODY_LENGTH) ||
	    !has_text(&walk, script_word(&walk, body + RUBY_BODY_LABEL), frame->name) ||
	    !has_text(&walk, ruby_array_item(&walk, path, 0) ?: path, frame->file))
		return 0;
	/* The position is that of the next instruction. */
	return ruby_read_line(reader, body + version->body_lines, MAX(frame->place.position, 1) - 1);
}

/* A thread keeps its Ruby frames in its first native one, which is far larger than a copy of the stack. */
static bool is_thread_start(const struct unwind_frame *last)
{
	return last->sp && last->fp > last->sp + MIN_THREAD_FRAME_BYTES;
}

static bool may_begin_fiber(const struct script_frame *frame)
{
	return strcmp(frame->name, "<main>") != 0;
}

static bool is_compiled_script(UNUSED const struct unwind_frame *frame)
{
	return true;
}

const struct script_language ruby_language = {
	.walk = walk_thread,
	.name_function = name_function,
	.find_line = find_line,
	.is_thread_start = is_thread_start,
	.may_begin_fiber = may_begin_fiber,
	.is_compiled_script = is_compiled_script,
};
