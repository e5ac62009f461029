#include "analysis/events/critical_path.h"

#include <string.h>

#include "base/clock.h"
#include "profile/labels.h"

/* A child wakes its parent shortly before its last switch, which is the time of its exit. It may be preempted between
 * the two. */
#define EXIT_BEFORE_WAKE_NS (NS_PER_MS / 2)
#define EXIT_AFTER_WAKE_NS (50 * NS_PER_MS)
/* The clocks of two CPUs' events can be this far out of order. */
#define MAX_HOPS_AT_ONE_TIME 64

/* A waiter that asked for something at `asked_ns`. What others did before then cannot have held it up. */
struct asker {
	uint32_t thread;
	uint32_t context;
	uint64_t asked_ns;
};

struct child_exit {
	/* When it last ran, as near as is known to when it woke its parent. */
	uint64_t time_ns;
	uint32_t parent_pid;
	uint32_t context;
};

struct walker {
	struct critical_path *path;
	const struct events *events;
	/* Where the walk has got to, and a context that names the thread as it was then. */
	uint32_t thread;
	uint32_t context;
	uint64_t time_ns;
	/* Each asked later than the one before it. */
	ARRAY(struct asker) askers;
	/* By time. */
	ARRAY(struct child_exit) exits;
	/* By context: its samples in the step being made. */
	uint32_t *votes;
};

static void walker_release_cleanup(struct walker *walker)
{
	free(walker->askers.items);
	free(walker->exits.items);
	free(walker->votes);
}

void critical_path_release_cleanup(struct critical_path *path)
{
	free(path->steps.items);
}

static const struct event *first_event(const struct events *events, uint32_t thread)
{
	return events->list.items + events->threads.items[thread].first;
}

/* Just after the thread's last event that starts before that time. */
static const struct event *events_before(const struct events *events, uint32_t thread, uint64_t time_ns)
{
	const struct event *own = first_event(events, thread);
	size_t low = 0, high = events->threads.items[thread].count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (own[middle].start_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return own + low;
}

static bool label_is(const struct events *events, uint32_t context, enum label_id label, const char *value)
{
	return !strcmp(events_label(events, context, label_names[label]) ?: "", value ?: "");
}

static bool is_same_program(const struct events *events, uint32_t one, uint32_t other)
{
	return label_is(events, one, LABEL_PROCESS, events_label(events, other, label_names[LABEL_PROCESS]));
}

/* Steps are added from the last to the first, and end where the walk stands. */
static int step_back(struct walker *walker, uint64_t start_ns, struct path_step step)
{
	struct critical_path *path = walker->path;

	if (start_ns >= walker->time_ns)
		return 0;
	step.start_ns = start_ns;
	step.end_ns = TAKE_OR(walker->time_ns, start_ns);
	step.thread = walker->thread;
	if (ARRAY_PUSH(path->steps, step))
		return -ENOMEM;
	if (path->steps.count < 2)
		return 0;

	struct path_step *later = &path->steps.items[path->steps.count - 2];
	if (later->thread == step.thread && later->activity == step.activity && later->context == step.context) {
		later->start_ns = start_ns;
		path->steps.count--;
	}
	return 0;
}

/* Only a context of the thread's own has a command line: a waker that is exiting has lost it. */
static uint32_t find_labels(const struct walker *walker, const struct event *end)
{
	const struct event *first = first_event(walker->events, walker->thread);

	if (events_label(walker->events, walker->context, label_names[LABEL_CMDLINE]))
		return walker->context;
	while (end > first && (end[-1].type == EVENT_EXIT || end[-1].type == EVENT_RUN))
		end--;
	return end > first && is_same_program(walker->events, end[-1].context, walker->context) ? end[-1].context
												: walker->context;
}

/* Goes back through time on a CPU, to `start_ns` or to where the thread was still another program. */
static int run_back(struct walker *walker, uint64_t start_ns)
{
	const struct events *events = walker->events;
	const struct event *first = first_event(events, walker->thread);
	const struct event *end = events_before(events, walker->thread, walker->time_ns), *event = end;
	struct path_step step = { .activity = ACTIVITY_RUNNING, .context = find_labels(walker, end) };
	uint32_t most = 0;

	for (; event > first && event[-1].start_ns > start_ns; event--) {
		uint32_t context = event[-1].context;
		if (event[-1].type != EVENT_SAMPLE)
			continue;
		if (!is_same_program(events, context, walker->context)) {
			start_ns = event[-1].start_ns;
			walker->context = context;
			break;
		}
		if (++walker->votes[context] > most) {
			most = walker->votes[context];
			step.context = context;
			step.has_stack = true;
		}
	}
	for (; event < end; event++)
		walker->votes[event->context] = 0;
	return step_back(walker, start_ns, step);
}

static int wait_back(struct walker *walker, uint64_t start_ns, uint32_t context)
{
	enum activity activity = events_is_idle(walker->events, context) ? ACTIVITY_IDLE : ACTIVITY_STALLED;
	return step_back(walker, start_ns,
			 (struct path_step){ .context = context, .activity = activity, .has_stack = true });
}

static int compare_exits(const void *left, const void *right)
{
	uint64_t one = ((const struct child_exit *)left)->time_ns, other = ((const struct child_exit *)right)->time_ns;
	return (one > other) - (one < other);
}

/* An exiting child is often preempted by the very parent that it woke. */
static uint64_t time_of_exit(const struct event *first, const struct event *exit)
{
	bool was_preempted = exit > first && exit[-1].type == EVENT_WAIT && exit[-1].wake_ns == exit[-1].start_ns &&
			     exit->start_ns - exit[-1].end_ns < EXIT_BEFORE_WAKE_NS;
	return was_preempted ? exit[-1].start_ns : exit->start_ns;
}

static int list_exits(struct walker *walker)
{
	const struct events *events = walker->events;

	ARRAY_FOREACH(thread, events->threads) {
		const struct event *first = events->list.items + thread->first;
		uint32_t parent_pid = 0;
		for (const struct event *event = first; event < first + thread->count; event++) {
			if (event->type == EVENT_BIRTH && event->waker != NO_CONTEXT)
				parent_pid = events->threads.items[events->contexts.items[event->waker].thread].pid;
			if (event->type == EVENT_EXIT && parent_pid && thread->tid == thread->pid &&
			    ARRAY_PUSH(walker->exits,
				       (struct child_exit){ time_of_exit(first, event), parent_pid, event->context }))
				return -ENOMEM;
		}
	}
	if (walker->exits.count)
		qsort(walker->exits.items, walker->exits.count, sizeof(struct child_exit), compare_exits);
	return 0;
}

/* Without wakers, a wait that ends just as a child does is taken to be ended by it. */
static uint32_t find_exited_child(const struct walker *walker, const struct event *wait)
{
	const struct child_exit *exits = walker->exits.items;
	bool is_for_child = label_is(walker->events, wait->context, LABEL_REASON, reason_name(REASON_CHILD));
	uint64_t latest_ns = wait->wake_ns + (is_for_child ? EXIT_AFTER_WAKE_NS : EXIT_BEFORE_WAKE_NS);
	uint64_t nearest_ns = UINT64_MAX;
	uint32_t found = NO_CONTEXT;
	size_t low = 0, high = walker->exits.count;

	if (label_is(walker->events, wait->context, LABEL_REASON, reason_name(REASON_TIMER)))
		return NO_CONTEXT;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (exits[middle].time_ns + EXIT_BEFORE_WAKE_NS < wait->wake_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < walker->exits.count && exits[low].time_ns <= latest_ns; low++) {
		uint64_t apart_ns = MAX(exits[low].time_ns, wait->wake_ns) - MIN(exits[low].time_ns, wait->wake_ns);
		if (exits[low].parent_pid == walker->events->threads.items[wait->thread].pid && apart_ns < nearest_ns) {
			nearest_ns = apart_ns;
			found = exits[low].context;
		}
	}
	return found;
}

static bool can_follow(const struct walker *walker, uint32_t context)
{
	if (context == NO_CONTEXT)
		return false;

	uint32_t thread = walker->events->contexts.items[context].thread;
	return thread != walker->thread && walker->events->threads.items[thread].count &&
	       !events_is_kernel_thread(walker->events, context);
}

static void go_to(struct walker *walker, uint32_t context)
{
	walker->context = context;
	walker->thread = walker->events->contexts.items[context].thread;
}

/* A thread that waits for a lock, or for the answer to a request, has itself set the time from which others can serve
 * it. One that waits for a child, a pipe or work has not: what it waits for may have been under way long before. */
static bool has_asked(const struct events *events, const struct event *wait)
{
	return !events_is_idle(events, wait->context) &&
	       (label_is(events, wait->context, LABEL_REASON, reason_name(REASON_LOCK)) ||
		label_is(events, wait->context, LABEL_REASON, reason_name(REASON_GIL)) ||
		label_is(events, wait->context, LABEL_REASON, reason_name(REASON_NETWORK)));
}

static bool may_have_waker(const struct events *events, const struct event *wait)
{
	const struct event_coverage *coverage = events_coverage_at(events, wait->wake_ns);

	return coverage && !(coverage->contents & EVENTS_HAVE_WAKERS) &&
	       !label_is(events, wait->context, LABEL_REASON, reason_name(REASON_TIMER)) &&
	       !label_is(events, wait->context, LABEL_REASON, reason_name(REASON_DISK));
}

/* The child is then only being started, and what it goes on to do may have no part in the path. */
static bool is_in_vfork(const struct events *events, const struct event *wait)
{
	return label_is(events, wait->context, LABEL_REASON, reason_name(REASON_CHILD)) &&
	       label_is(events, wait->context, LABEL_STATE, "uninterruptible");
}

/* The walk stands inside the wait, or at its end. */
static int cross_wait(struct walker *walker, const struct event *wait, uint64_t floor_ns)
{
	walker->context = wait->context;
	int err = wait_back(walker, MAX(wait->wake_ns, floor_ns),
			    wait->queued == NO_CONTEXT ? wait->context : wait->queued);
	if (err || wait->wake_ns == wait->start_ns || walker->time_ns <= floor_ns)
		return err;

	bool is_at_wake = walker->time_ns == wait->wake_ns;
	uint32_t waker = wait->waker == NO_CONTEXT ? find_exited_child(walker, wait) : wait->waker;
	if (is_in_vfork(walker->events, wait))
		return wait_back(walker, MAX(wait->start_ns, floor_ns), wait->context);
	if (!is_at_wake || !can_follow(walker, waker)) {
		if (may_have_waker(walker->events, wait))
			walker->path->unfollowed_ns += walker->time_ns - MAX(wait->start_ns, floor_ns);
		return wait_back(walker, MAX(wait->start_ns, floor_ns), wait->context);
	}
	if (has_asked(walker->events, wait) && wait->start_ns > floor_ns &&
	    ARRAY_PUSH(walker->askers, (struct asker){ walker->thread, wait->context, wait->start_ns }))
		return -ENOMEM;
	go_to(walker, waker);
	return 0;
}

/* The last wait or birth of the thread that begins before where the walk stands, or a birth right there. */
static const struct event *find_turn(const struct walker *walker)
{
	const struct event *first = first_event(walker->events, walker->thread);

	for (const struct event *event = events_before(walker->events, walker->thread, walker->time_ns + 1);
	     event-- > first;)
		if (event->type == EVENT_BIRTH || (event->type == EVENT_WAIT && event->start_ns < walker->time_ns))
			return event;
	return NULL;
}

static int unknown_back(struct walker *walker, uint64_t start_ns)
{
	return step_back(walker, start_ns, (struct path_step){ .context = walker->context, .activity = ACTIVITY_NONE });
}

/* A thread runs between its waits only where all of them are known. Returns since when that has, or has not, been so.
 */
static uint64_t find_stretch(const struct walker *walker, bool *ret_is_known)
{
	const struct events *events = walker->events;
	const struct event_coverage *coverage = events_coverage_at(events, walker->time_ns - 1);
	uint64_t gap_start_ns = 0;

	*ret_is_known = event_coverage_has_all_waits(coverage);
	if (coverage)
		return coverage->start_ns;
	ARRAY_FOREACH(earlier, events->coverage)
		if (earlier->end_ns < walker->time_ns)
			gap_start_ns = MAX(gap_start_ns, earlier->end_ns);
	/* Successive windows can be some microseconds apart on the wall clock. */
	*ret_is_known = walker->time_ns - gap_start_ns < NS_PER_MS;
	return gap_start_ns;
}

static int walk_once(struct walker *walker)
{
	const struct asker *asker = walker->askers.count ? &walker->askers.items[walker->askers.count - 1] : NULL;
	uint64_t floor_ns = asker ? asker->asked_ns : walker->path->start_ns;

	if (asker && walker->time_ns <= floor_ns) {
		go_to(walker, asker->context);
		walker->askers.count--;
		return 0;
	}
	const struct event *turn = find_turn(walker);
	if (!turn || turn->end_ns < walker->time_ns) {
		bool is_known;
		uint64_t start_ns = MAX(MAX(turn ? turn->end_ns : 0, floor_ns), find_stretch(walker, &is_known));
		return is_known ? run_back(walker, start_ns) : unknown_back(walker, start_ns);
	}
	if (turn->type == EVENT_WAIT)
		return cross_wait(walker, turn, floor_ns);
	if (!can_follow(walker, turn->waker))
		return unknown_back(walker, floor_ns);
	go_to(walker, turn->waker);
	return 0;
}

uint32_t critical_path_thread(const struct events *events, uint32_t tid)
{
	for (size_t i = events->coverage.count; !tid && i--;)
		tid = events->coverage.items[i].target_tid;
	for (size_t i = 0; tid && i < events->threads.count; i++)
		if (events->threads.items[i].tid == tid && events->threads.items[i].count)
			return i;
	return NO_THREAD;
}

/* A TID may have been used more than once; this is its last life. */
static void find_life(struct critical_path *path)
{
	const struct events *events = path->events;
	const struct event *first = first_event(events, path->thread);
	const struct event *last = first + events->threads.items[path->thread].count - 1;
	const struct event_coverage *coverage = events_coverage_at(events, first->start_ns);

	path->start_ns = coverage ? coverage->start_ns : first->start_ns;
	for (const struct event *event = first; event <= last; event++) {
		if (event->type == EVENT_BIRTH || (event->flags & EVENT_START_IS_UNKNOWN))
			path->start_ns = event->start_ns;
		path->end_ns = MAX(path->end_ns, event->end_ns);
	}
	coverage = events_coverage_at(events, path->end_ns - 1);
	if (coverage && last->type != EVENT_EXIT)
		path->end_ns = coverage->end_ns;
	path->start_ns = MAX(path->start_ns, events->coverage.items[0].start_ns);
}

int critical_path_find(struct critical_path *path, const struct events *events, uint32_t thread, uint64_t since_ns,
		       uint64_t until_ns)
{
	*path = (struct critical_path){ .events = events, .thread = thread };
	find_life(path);
	path->start_ns = MAX(path->start_ns, since_ns);
	path->end_ns = MAX(MIN(path->end_ns, until_ns ?: UINT64_MAX), path->start_ns);

	const struct event *last =
		MAX(events_before(events, thread, path->end_ns + 1), first_event(events, thread) + 1) - 1;
	CLEANUP(walker_release)
	struct walker walker = { .path = path,
				 .events = events,
				 .thread = thread,
				 .context = last->context,
				 .time_ns = path->end_ns,
				 .votes = calloc(events->contexts.count, sizeof(uint32_t)) };
	int err = walker.votes ? list_exits(&walker) : -ENOMEM;

	for (size_t hops = 0; !err && walker.time_ns > path->start_ns;) {
		uint64_t before_ns = walker.time_ns;
		/* Threads that seem to have woken each other in the same microsecond would keep the walk for good. */
		err = hops < MAX_HOPS_AT_ONE_TIME ? walk_once(&walker)
						  : unknown_back(&walker, MAX(before_ns - NS_PER_US, path->start_ns));
		hops = walker.time_ns == before_ns ? hops + 1 : 0;
	}
	for (size_t i = 0; i < path->steps.count / 2; i++) {
		struct path_step *early = &path->steps.items[i], *late = &path->steps.items[path->steps.count - 1 - i];
		*early = TAKE_OR(*late, *early);
	}
	return err;
}
