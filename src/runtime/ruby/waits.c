/* A Ruby thread has one condition variable, on which it waits both for the global lock and in methods such as `sleep`.
 * So a wait there is for the lock unless the thread is in such a method. */
#include "runtime/ruby/waits.h"

#include <string.h>

#include "base/text.h"

static const struct {
	enum wait_reason reason;
	const char *methods; /* each between spaces */
} waiting_methods[] = {
	{ REASON_TIMER, " sleep " },
	{ REASON_LOCK, " lock synchronize enter mon_enter mon_synchronize " },
	{ REASON_EVENT,
	  " join value pop shift deq push enq << wait wait_for_cond stop receive recv take yield select " },
};

static bool is_in_ruby(const struct frame *frame)
{
	const char *file = text_base_name(frame->module);
	return text_starts_with(file, "libruby") || text_starts_with(file, "ruby");
}

/* `name` is as in "Thread::Queue#pop (built-in)". */
static enum wait_reason reason_of_method(const char *name)
{
	const char *file = strstr(name, " (built-in)") ?: strstr(name, " (<internal:");
	if (!file)
		return REASON_GIL;

	const char *method = file;
	char word[sizeof(" mon_synchronize ")];
	while (method > name && !strchr("#.", method[-1]))
		method--;
	snprintf(word, sizeof(word), " %.*s ", (int)(file - method), method);
	for (size_t i = 0; i < LENGTH(waiting_methods); i++)
		if (strstr(waiting_methods[i].methods, word))
			return waiting_methods[i].reason;
	return REASON_GIL;
}

static const struct frame *next_ruby_frame(const struct frame *frame, const struct frame *end)
{
	while (frame < end && frame->type != FRAME_JIT)
		frame++;
	return frame;
}

enum wait_reason ruby_reason_of_frames(const struct frame *frames, size_t count)
{
	const struct frame *end = frames + count, *method = next_ruby_frame(frames, end), *waiter = NULL;

	for (const struct frame *frame = frames; frame < method; frame++)
		if (strstr(frame->name, "pthread_cond_"))
			waiter = frame + 1;
	if (method == end || !waiter || !is_in_ruby(waiter))
		return REASON_NONE;

	/* ConditionVariable#wait calls its mutex's `sleep`. */
	enum wait_reason reason = reason_of_method(method->name);
	const struct frame *caller = next_ruby_frame(method + 1, end);
	return reason == REASON_TIMER && caller < end && reason_of_method(caller->name) == REASON_EVENT ? REASON_EVENT
													: reason;
}
