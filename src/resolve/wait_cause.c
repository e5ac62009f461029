#include "resolve/wait_cause.h"

#include <string.h>

#include "base/text.h"
#include "resolve/details.h"
#include "resolve/lock_names.h"

#define SYNCHRONISING_PLACES 8
/* The C library may take this many frames to make a system call. */
#define CALLING_PLACES 3
#define MAX_INNER_FRAMES 24

/* Looked for in function names from the leaf outwards; the first that is found decides. */
static const struct {
	const char *part;
	bool is_contention;
} waiting_functions[] = {
	{ "cond_", false },
	{ "cnd_", false },
	{ "Condvar", false },
	{ "condition_variable", false },
	{ "sem_", false },
	{ "join", false },
	{ "barrier", false },
	{ "::park", false },
	{ "notesleep", false },
	{ "notetsleep", false },
	{ "mutex", true },
	{ "Mutex", true },
	{ "mtx_", true },
	{ "rwlock", true },
	{ "RwLock", true },
	{ "_lock_wait", true },
	{ "runtime.lock", true },
	{ "__atomic_futex", false },
	{ "atomic_wait", false },
	{ "CondVar", false },
	{ "ConditionVariable", false },
};

/* Where frames know better than the system call does. They too are searched from the leaf outwards. */
static const struct {
	const char *prefix;
	enum wait_reason reason;
	/* It counts only where the call has told nothing, as one that the kernel has restarted does not. */
	bool is_last_resort;
} telling_functions[] = {
	{ "rwsem_down_", REASON_LOCK, false },
	{ "__mutex_lock", REASON_LOCK, false },
	{ "fifo_open", REASON_PIPE, false },
	{ "mem_cgroup_handle_over_high", REASON_MEMORY, false },
	{ "__mem_cgroup_handle_over_high", REASON_MEMORY, false },
	{ "reclaim_throttle", REASON_MEMORY, false },
	{ "__refrigerator", REASON_STOPPED, false },
	{ "do_freezer_trap", REASON_STOPPED, false },
	{ "get_signal", REASON_STOPPED, true },
	{ "io_schedule", REASON_DISK, true },
	{ "do_nanosleep", REASON_TIMER, true },
	{ "hrtimer_nanosleep", REASON_TIMER, true },
	{ "do_sys_poll", REASON_EVENT, true },
	{ "core_sys_select", REASON_EVENT, true },
	{ "ep_poll", REASON_EVENT, true },
	{ "futex_wait", REASON_EVENT, true },
	{ "do_wait", REASON_CHILD, true },
	{ "sock_recvmsg", REASON_NETWORK, true },
	/* The stack of a thread that is still asleep lacks the scheduler's own functions, but has the C library's. */
	{ "clock_nanosleep", REASON_TIMER, true },
	{ "__clock_nanosleep", REASON_TIMER, true },
};

struct inner_frames {
	struct frame items[MAX_INNER_FRAMES];
	size_t count;
};

/* The leaf first. */
static void list_inner_frames(const struct stack_table *stacks, uint32_t stack, size_t max_places,
			      struct inner_frames *ret)
{
	struct stack places = stack_table_get(stacks, stack);

	ret->count = 0;
	for (size_t i = 0; i < MIN(places.depth, max_places); i++) {
		struct stack names = stack_table_place_names(stacks, places.frames[i]);
		for (size_t inner = names.depth; inner-- > 0 && ret->count < MAX_INNER_FRAMES;)
			ret->items[ret->count++] = profile_frame(stacks->names, names.frames[inner]);
	}
}

bool lock_is_contention(const struct stack_table *stacks, uint32_t user_stack, enum lock_type type)
{
	struct inner_frames frames;

	list_inner_frames(stacks, user_stack, MAX_INNER_FRAMES, &frames);
	enum wait_reason reason =
		type <= LOCK_FUTEX_BITSET ? runtimes_reason_of_frames(frames.items, frames.count) : REASON_NONE;
	if (reason)
		return reason == REASON_LOCK;

	list_inner_frames(stacks, user_stack, SYNCHRONISING_PLACES, &frames);
	for (size_t i = 0; type <= LOCK_FUTEX_BITSET && i < frames.count; i++)
		for (size_t known = 0; known < LENGTH(waiting_functions); known++)
			if (strstr(frames.items[i].name, waiting_functions[known].part))
				return waiting_functions[known].is_contention;
	/* glibc takes its locks with the plain call, and does its other waiting with the bitset one. */
	return type != LOCK_FUTEX_BITSET;
}

/* Waiters sleep on different words of one condition variable. Its address alone says nothing, and often changes. */
static uint32_t name_of_event(struct label_texts *texts, uint32_t futex)
{
	struct detail_text name;

	snprintf(name.text, sizeof(name.text), "%s", label_texts_get(texts, futex) ?: "");
	if (!name.text[0] || lock_name_is_address(name.text) || strcmp(name.text, LABEL_OVERFLOW) == 0)
		return NO_TEXT;
	*(strstr(name.text, "+0x") ?: strchr(name.text, '\0')) = '\0';
	return label_texts_derive(texts, futex, name.text);
}

static struct wait_cause settle_futex(struct wait_cause cause, struct stack_table *stacks, uint32_t user_stack)
{
	struct inner_frames frames;

	list_inner_frames(stacks, user_stack, MAX_INNER_FRAMES, &frames);

	enum wait_reason reason = runtimes_reason_of_frames(frames.items, frames.count);
	if (!reason)
		reason = lock_is_contention(stacks, user_stack, cause.futex_type) ? REASON_LOCK : REASON_EVENT;
	return (struct wait_cause){
		.reason = reason,
		.object = reason == REASON_LOCK    ? cause.object
			  : reason == REASON_EVENT ? name_of_event(&stacks->texts, cause.object)
						   : NO_TEXT,
	};
}

static enum wait_reason reason_of_frames(const struct stack_table *stacks, uint32_t stack, size_t max_places,
					 enum wait_reason by_call)
{
	struct inner_frames frames;

	list_inner_frames(stacks, stack, max_places, &frames);
	for (size_t i = 0; i < frames.count; i++)
		for (size_t known = 0; known < LENGTH(telling_functions); known++)
			if ((by_call == REASON_OTHER || !telling_functions[known].is_last_resort) &&
			    text_starts_with(frames.items[i].name, telling_functions[known].prefix))
				return telling_functions[known].reason;
	return by_call;
}

struct wait_cause wait_cause_settle(struct wait_cause cause, struct stack_table *stacks, uint32_t user_stack,
				    uint32_t kernel_stack)
{
	if (cause.reason == REASON_NONE || cause.reason == REASON_CPU || cause.reason == REASON_THROTTLED ||
	    cause.reason == REASON_MEMORY)
		return cause;

	enum wait_reason reason = reason_of_frames(stacks, kernel_stack, MAX_INNER_FRAMES, cause.reason);
	if (reason == REASON_OTHER)
		reason = reason_of_frames(stacks, user_stack, CALLING_PLACES, reason);
	if (reason == cause.reason)
		return cause.futex_type ? settle_futex(cause, stacks, user_stack) : cause;

	/* A call on a file may wait for that file's lock. A page fault or a futex waits for the address space's. */
	bool keeps_object =
		(reason == REASON_LOCK || reason == REASON_PIPE) && !cause.is_page_fault && !cause.futex_type;
	return (struct wait_cause){ .reason = reason,
				    .object = keeps_object ? cause.object : NO_TEXT,
				    .socket = keeps_object ? cause.socket : SOCKET_NONE };
}

struct wait_cause wait_cause_of_runnable(const struct details *details)
{
	return (struct wait_cause){ .reason = details && (details->head.flags & DETAIL_THROTTLED) ? REASON_THROTTLED
												  : REASON_CPU };
}
