/* Single events with their times: waits, CPU samples, long runs, and the births and exits of threads.
 * Times are Unix nanoseconds, kept to the microsecond. To read a directory's events, see store/event_reader.h. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "profile/profile.h"

#define NO_CONTEXT UINT32_MAX
#define NO_THREAD UINT32_MAX

enum event_type {
	/* Blocked from start_ns to wake_ns, and then on a run queue until end_ns. */
	EVENT_WAIT,
	/* A long time in which the thread never blocked, though it may have been preempted, so waits can lie inside it.
	 * Its stack is the calls that most of its samples share. */
	EVENT_RUN,
	/* The rest are instants, whose three times are equal. The waker of a birth is the thread that made this one. */
	EVENT_BIRTH,
	EVENT_EXIT,
	EVENT_SAMPLE,
	EVENT_TYPE_COUNT,
};

enum event_flags {
	/* A wait shorter than the step, which was drawn to stand for others: its times are its own, and its weights say
	 * what it stands for. Or a run that was inferred from consecutive samples. */
	EVENT_IS_SAMPLED = 1 << 0,
	/* It was still going on at end_ns, where the last window that was read ends. */
	EVENT_IS_UNFINISHED = 1 << 1,
	/* It began before its window did. start_ns is still its true start. */
	EVENT_BEGAN_EARLIER = 1 << 2,
	/* It began before recording did, at some time before start_ns. */
	EVENT_START_IS_UNKNOWN = 1 << 3,
};

struct event {
	uint64_t start_ns;
	/* For a thread that was only preempted, this is start_ns. For a run, it is as far before end_ns as the thread
	 * was preempted in all. */
	uint64_t wake_ns;
	uint64_t end_ns;
	uint32_t thread;
	/* These three are contexts. The first is that of the time from start_ns. */
	uint32_t context;
	/* That of the time from wake_ns to end_ns. NO_CONTEXT if there was none, or the filter left it out. */
	uint32_t queued;
	/* NO_CONTEXT unless wakers were recorded. */
	uint32_t waker;
	/* For a sample, how many it stands for. For a sampled wait, the microseconds blocked and queued. Else 0. */
	uint32_t weight;
	uint32_t queued_weight;
	uint8_t type;
	uint8_t flags;
};

/* A thread in one stack, with the labels that a sample of the wall kind would have: process, thread, state, activity,
 * reason, object and so on. A wait's stack ends in its state, as in "[sleeping]". Frames have no addresses. */
struct event_context {
	uint32_t thread;
	/* Both are in events.profile. The stack is root first, also a waker's, and may be empty. */
	uint32_t stack;
	uint32_t labels;
};

struct event_thread {
	/* A TID of 0 stands for what is no thread, such as an interrupt that woke one. */
	uint32_t pid;
	uint32_t tid;
	const char *host;
	/* The rest is set by events_finish(). These are the labels of its last event, so its name after any exec. */
	uint32_t labels;
	/* Its events in events.list. One that only woke others has none. */
	size_t first;
	size_t count;
};

enum event_contents {
	EVENTS_HAVE_SAMPLES = 1 << 0,
	EVENTS_HAVE_WAITS = 1 << 1,
	EVENTS_HAVE_WAKERS = 1 << 2,
	/* Frames have their files and lines. */
	EVENTS_HAVE_LINES = 1 << 3,
	/* Options such as --state left some waits out. */
	EVENTS_LACK_SOME_WAITS = 1 << 4,
	/* The kernel could not send all stacks, as the window's `lost` tells, so events of any length may be missing.
	 */
	EVENTS_HAVE_LOSSES = 1 << 5,
};

/* What is known of one window's time. */
struct event_coverage {
	uint64_t start_ns;
	uint64_t end_ns;
	/* Of enum event_contents. 0 for a window whose events were not recorded, or are damaged. */
	unsigned contents;
	/* The CPU time that a sample of weight 1 stands for; 0 if samples count something else. */
	uint64_t sample_period_ns;
	/* Waits of this length or more were all taken, and shorter ones were sampled. */
	uint64_t step_ns;
	/* If not 0, a budget or thinning has removed events: only stalls and runs of this length or more are all here.
	 */
	uint64_t threshold_ns;
	/* The COMMAND that was profiled, or the process or thread that was named; else 0. */
	uint32_t target_tid;
};

/* Whether a thread can be taken to have run between its waits. */
static inline bool event_coverage_has_all_waits(const struct event_coverage *coverage)
{
	return coverage && (coverage->contents & (EVENTS_HAVE_WAITS | EVENTS_LACK_SOME_WAITS)) == EVENTS_HAVE_WAITS &&
	       !coverage->threshold_ns;
}

struct events {
	/* Holds the frames, stacks and label sets, and no samples. */
	struct profile *profile;
	ARRAY(struct event_thread) threads;
	ARRAY(struct event_context) contexts;
	/* After events_finish(): by thread, and then by start. */
	ARRAY(struct event) list;
	/* After events_finish(): by start. */
	ARRAY(struct event_coverage) coverage;

	struct intern hosts;
	struct table thread_numbers;
	struct table context_numbers;
};

int events_new(struct events **ret);
void events_free(struct events *events);
DEFINE_CLEANUP(struct events *, events_free)

/* Both give the number that an equal one has already. */
int events_add_thread(struct events *events, const char *host, uint32_t pid, uint32_t tid, uint32_t *ret_thread);
int events_add_context(struct events *events, struct event_context context, uint32_t *ret_context);

/* Call it once events have been added to the list. It sorts them, makes one event of the pieces that successive windows
 * have of a wait or run, and fills in the threads. */
int events_finish(struct events *events);

/* NULL if the context has no such label, or is NO_CONTEXT. */
const char *events_label(const struct events *events, uint32_t context, const char *key);
struct stack events_stack(const struct events *events, uint32_t context);
bool events_is_idle(const struct events *events, uint32_t context);

/* Whether the stack is a kernel thread's. Such a thread's sleeps are recorded only with --include-idle, so it need not
 * have run between its waits. */
bool events_is_kernel_thread(const struct events *events, uint32_t context);

/* The coverage of that time, or NULL between windows. Needs events_finish(). */
const struct event_coverage *events_coverage_at(const struct events *events, uint64_t time_ns);

/* The part of an event in which work was held up: all of a run, or of an exact wait that is not idle; of an idle wait,
 * the time on the run queue. False if there is none. */
bool events_stall_of(const struct events *events, const struct event *event, struct event *ret);

/* Which events to take, by what can be told without their stacks. A zeroed one takes all. */
struct event_query {
	/* Events that overlap the range are taken whole. 0 leaves that end open. */
	uint64_t since_ns;
	uint64_t until_ns;
	/* Bits by enum event_type; 0 is all. */
	unsigned types;
	/* Waits and runs that are shorter are left out. */
	uint64_t min_ns;
	bool skips_sampled_waits;
	/* Lets a reader pass over stacks that have no frame of this name; see event_frame_is_named(). May be NULL. */
	const char *frame;
};

/* It is inline since a reader asks it of every event. */
static inline bool event_query_takes(const struct event_query *query, const struct event *event)
{
	bool is_span = event->type <= EVENT_RUN;

	if ((query->types && !(query->types & (1U << event->type))) ||
	    (query->until_ns && event->start_ns >= query->until_ns) ||
	    (is_span ? event->end_ns <= query->since_ns : event->end_ns < query->since_ns))
		return false;
	if (event->type == EVENT_WAIT && query->skips_sampled_waits && (event->flags & EVENT_IS_SAMPLED))
		return false;
	return !is_span || event->end_ns - event->start_ns >= query->min_ns;
}

/* "handle" also finds "handle (shop.py)", and a name may be typed with its suffix. */
bool event_frame_is_named(const char *name, const char *typed);
