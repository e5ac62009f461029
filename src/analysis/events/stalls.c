#include "analysis/events/stalls.h"

#include <math.h>
#include <string.h>

#include "profile/labels.h"

#define MEDIAN 0.5
#define P99 0.99

/* A wait, and how many of its length it stands for. */
struct measured {
	uint64_t length_ns;
	double count;
};

typedef ARRAY(struct measured) measured_list;

static void measured_list_release_cleanup(measured_list *list)
{
	free(list->items);
}

struct event_query stalls_query(const struct stall_question *question, size_t *ret_longest)
{
	*ret_longest = question->site || !question->limit ? 0 : question->limit + 1;
	return (struct event_query){ .since_ns = question->since_ns,
				     .until_ns = question->until_ns,
				     .types = 1 << EVENT_WAIT | 1 << EVENT_RUN,
				     .min_ns = question->min_ns,
				     .skips_sampled_waits = !question->site,
				     .frame = question->site };
}

void stalls_release_cleanup(struct stalls *stalls)
{
	sites_release_cleanup(&stalls->sites);
	free(stalls->list.items);
}

uint32_t stall_cause(const struct event *stall)
{
	bool is_mostly_queued = stall->end_ns - stall->wake_ns > stall->wake_ns - stall->start_ns;
	return is_mostly_queued && stall->queued != NO_CONTEXT ? stall->queued : stall->context;
}

const char *stall_reason(const struct events *events, const struct event *stall)
{
	if (stall->type == EVENT_RUN)
		return "running";
	return events_label(events, stall_cause(stall), label_names[LABEL_REASON]) ?: reason_name(REASON_OTHER);
}

const char *events_site(const struct events *events, struct sites *sites, uint32_t context)
{
	struct stack stack = events_stack(events, context);
	size_t index = sites_find(sites, stack);
	if (index >= stack.depth)
		return NULL;

	struct frame frame = profile_frame(events->profile, stack.frames[index]);
	return frame.type == FRAME_MARKER ? NULL : frame.name;
}

static uint64_t length_of(const struct event *event)
{
	return event->end_ns - event->start_ns;
}

static int compare_longest_first(const void *left_pointer, const void *right_pointer)
{
	const struct event *left = left_pointer, *right = right_pointer;

	if (length_of(left) != length_of(right))
		return length_of(left) < length_of(right) ? 1 : -1;
	if (left->start_ns != right->start_ns)
		return left->start_ns < right->start_ns ? -1 : 1;
	return (left->thread > right->thread) - (left->thread < right->thread);
}

static int compare_measured(const void *left, const void *right)
{
	uint64_t one = ((const struct measured *)left)->length_ns, other = ((const struct measured *)right)->length_ns;
	return (one > other) - (one < other);
}

/* By nearest rank, so the answer is always a wait that happened. */
static uint64_t quantile_ns(const measured_list *waits, double count, double share)
{
	double below = 0;

	ARRAY_FOREACH(wait, *waits) {
		below += wait->count;
		if (below >= share * count)
			return wait->length_ns;
	}
	return waits->items[waits->count - 1].length_ns;
}

static void distribute(measured_list *waits, struct stall_distribution *distribution)
{
	double count = 0, total_ns = 0;

	if (!waits->count)
		return;
	qsort(waits->items, waits->count, sizeof(struct measured), compare_measured);
	ARRAY_FOREACH(wait, *waits) {
		count += wait->count;
		total_ns += wait->count * (double)wait->length_ns;
	}
	distribution->count = MAX(llround(count), 1);
	distribution->total_ns = llround(total_ns);
	distribution->median_ns = quantile_ns(waits, count, MEDIAN);
	distribution->p99_ns = quantile_ns(waits, count, P99);
	distribution->longest_ns = waits->items[waits->count - 1].length_ns;
}

static int consider(struct stalls *stalls, const struct event *event, measured_list *waits)
{
	const struct stall_question *question = &stalls->question;
	struct event_query query = { question->since_ns, question->until_ns, .min_ns = question->min_ns };
	bool is_sampled_wait = event->type == EVENT_WAIT && (event->flags & EVENT_IS_SAMPLED);
	struct event stall = *event;

	if (is_sampled_wait ? !question->site || events_is_idle(stalls->events, event->context)
			    : !events_stall_of(stalls->events, event, &stall))
		return 0;
	if (stall.start_ns != event->start_ns && !question->min_ns)
		query.min_ns = STALLS_DEFAULT_MIN_NS;
	if (!event_query_takes(&query, &stall) ||
	    (question->site &&
	     !event_frame_is_named(events_site(stalls->events, &stalls->sites, stall.context) ?: "", question->site)))
		return 0;

	if (question->site && stall.type == EVENT_WAIT) {
		struct measured wait = { length_of(&stall), 1 };
		if (is_sampled_wait) {
			wait.length_ns = MAX(wait.length_ns, NS_PER_US);
			wait.count =
				((double)event->weight + event->queued_weight) * NS_PER_US / (double)wait.length_ns;
			stalls->distribution.is_estimated = true;
		}
		if (ARRAY_PUSH(*waits, wait))
			return -ENOMEM;
	}
	return is_sampled_wait ? 0 : ARRAY_PUSH(stalls->list, stall);
}

int stalls_find(struct stalls *stalls, const struct events *events, const struct stall_question *question)
{
	CLEANUP(measured_list_release) measured_list waits = { 0 };

	*stalls = (struct stalls){ .events = events, .question = *question, .sites.profile = events->profile };
	ARRAY_FOREACH(coverage, events->coverage) {
		stalls->step_ns = MAX(stalls->step_ns, coverage->step_ns);
		stalls->threshold_ns = MAX(stalls->threshold_ns, coverage->threshold_ns);
		stalls->contents |= coverage->contents;
	}
	ARRAY_FOREACH(event, events->list)
		if (consider(stalls, event, &waits))
			return -ENOMEM;

	distribute(&waits, &stalls->distribution);
	if (stalls->list.count)
		qsort(stalls->list.items, stalls->list.count, sizeof(struct event), compare_longest_first);
	stalls->has_more = question->limit && stalls->list.count > question->limit;
	if (stalls->has_more)
		stalls->list.count = question->limit;
	return 0;
}
