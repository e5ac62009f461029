#include "runtime/python/waits.h"

#include <string.h>

#include "base/text.h"
#include "runtime/python/interpreter.h"

/* The GIL's mutexes and condition variables are the only futexes inside the variable _PyRuntime, which even a stripped
 * interpreter exports. Every other lock sleeps on the heap or on the thread's stack. So does the GIL of a
 * subinterpreter that has its own, which is therefore not recognised. */
enum wait_reason python_reason_of_futex(struct runtime_instance *instance, uint64_t address)
{
	const struct python_file *file = &((const struct python_interpreter *)instance->state)->file;

	return address - file->process.runtime < file->runtime_bytes ? REASON_GIL : REASON_NONE;
}

static bool takes_lock(const struct frame *frame)
{
	return text_starts_with(frame->name, "PyThread_acquire_lock") ||
	       strcmp(frame->name, "_PyMutex_LockTimed") == 0 || strcmp(frame->name, "_PyParkingLot_Park") == 0;
}

static bool is_in_simple_queue(const struct frame *frame)
{
	return text_starts_with(frame->name, "_queue_") || text_starts_with(text_base_name(frame->module), "_queue.");
}

/* The library makes its conditions, events, queues and joins out of locks that are held from the start. */
static bool waits_for_event(const char *function)
{
	if (text_ends_with(function, " (threading.py)"))
		return !strstr(function, "__enter__") && !strstr(function, "_acquire_restore");
	return strcmp(function, "_worker (thread.py)") == 0;
}

/* To the C library, a threading.Lock is a semaphore, and so would pass for an event. */
enum wait_reason python_reason_of_frames(const struct frame *frames, size_t count)
{
	bool is_lock = false;

	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		if (is_in_simple_queue(frame))
			return REASON_EVENT;
		if (frame->type == FRAME_JIT)
			return !is_lock ? REASON_NONE : waits_for_event(frame->name) ? REASON_EVENT : REASON_LOCK;
		is_lock |= takes_lock(frame);
	}
	return REASON_NONE;
}
