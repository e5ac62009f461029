/* What the page shows of a range besides its stacks: findings, the longest stalls, and the lanes of the threads. */
#include "analysis/events/fewer.h"
#include "render/events/stalls.h"
#include "render/picture/threads_page.h"
#include "render/text/explanation.h"
#include "serve/answers.h"
#include "serve/routes.h"
#include "store/event_reader.h"
#include "store/time_reader.h"

#define LISTED_FINDINGS 12
#define LISTED_STALLS 20
#define LONGEST_LANES_NS (3600 * NS_PER_SECOND)
#define MOST_LANE_EVENTS 500000
/* An event may be held twice over, in an array that has doubled, and is then written as text. */
#define BYTES_PER_LANE_EVENT (4 * sizeof(struct event))

struct inquiry {
	struct request *request;
	struct query query;
	struct time_use *use;
	struct event_limit limit;
};

static int check_budget(struct inquiry *inquiry, const struct profile *held, size_t other_bytes,
			struct problem *problem)
{
	inquiry->request->kept_bytes = other_bytes;
	return request_check_budget(inquiry->request, held, problem);
}

static int check_time(UNUSED const struct metadata *metadata, void *context, struct problem *problem)
{
	struct inquiry *inquiry = context;
	struct time_use *use = inquiry->use;

	return check_budget(inquiry, use->stacks, time_use_bytes(use) - profile_bytes(use->stacks), problem);
}

int serve_explanation(struct request *request)
{
	CLEANUP(time_use_free) struct time_use *use = NULL;
	CLEANUP(explanation_release) struct explanation explanation = { 0 };
	CLEANUP(notes_release) struct notes notes = { 0 };
	struct inquiry inquiry = { .request = request };
	struct profile_filter *filter = &inquiry.query.filter;
	struct description_line room;

	int err = request_read_query(request, &inquiry.query) ?: request_take_turn(request) ?: time_use_new(&use);
	if (err)
		return err;
	inquiry.use = use;
	filter->wants_activity = filter->drop_time = true;
	struct time_selection selection = { KIND_UNKNOWN, filter, LIMIT_QUERY_THREADS, check_time, &inquiry };
	err = store_read_time_use(request->store, &selection, use, &request->problem);
	if (!err && !use->kind)
		return problem_set(&request->problem, -ENODATA,
				   "This range has no profile of time; record one with ebprofd --offcpu.");
	if (!err && answer_left_out(request, &room))
		err = notes_add(&notes, "Left out: %s.", room.text);

	struct explanation_options options = { .limit = LISTED_FINDINGS, .notes = &notes };
	return err ?: explanation_make(&explanation, use) ?: explanation_write_json(&explanation, &options, request->body);
}

static int check_events(struct events *so_far, void *context, struct problem *problem)
{
	struct inquiry *inquiry = context;

	int err = inquiry->limit.count ? event_limit_hold(so_far, &inquiry->limit, problem) : 0;
	return err ?: check_budget(inquiry, so_far->profile, so_far->list.count * sizeof(struct event), problem);
}

static int read_events(struct inquiry *inquiry, struct event_selection selection, struct events **events)
{
	struct request *request = inquiry->request;

	selection.filter = &inquiry->query.filter;
	selection.after_window = check_events;
	selection.context = inquiry;
	int err = request_take_turn(request)
			  ?: events_new(events)
			  ?: store_read_events(request->store, &selection, *events, &request->problem)
			  ?: events_finish(*events);
	if (err)
		return err;

	ARRAY_FOREACH(coverage, (*events)->coverage)
		if (coverage->contents)
			return 0;
	return problem_set(
		&request->problem, -ENODATA,
		"This range has no single events: ebprofd ran with --no-events, or was a version without them.");
}

int serve_stalls(struct request *request)
{
	CLEANUP(events_free) struct events *events = NULL;
	CLEANUP(stalls_release) struct stalls stalls = { 0 };
	struct inquiry inquiry = { .request = request };
	struct event_selection selection = { 0 };

	int err = request_read_query(request, &inquiry.query);
	if (err)
		return err;

	struct stall_question question = { inquiry.query.filter.since_ns, inquiry.query.filter.until_ns,
					   STALLS_DEFAULT_MIN_NS, .limit = LISTED_STALLS };
	selection.query = stalls_query(&question, &selection.longest);
	return read_events(&inquiry, selection, &events)
		       ?: stalls_find(&stalls, events, &question) ?: stalls_write_json(&stalls, request->body);
}

int serve_threads(struct request *request)
{
	CLEANUP(events_free) struct events *events = NULL;
	struct inquiry inquiry = {
		.request = request,
		.limit.count = MIN((size_t)MOST_LANE_EVENTS, request->limits->max_profile_bytes / BYTES_PER_LANE_EVENT),
	};
	struct profile_filter *filter = &inquiry.query.filter;
	struct flame_options words = { 0 };
	struct description_line room;

	int err = request_read_query(request, &inquiry.query);
	if (err)
		return err;

	uint64_t end_ns = filter->until_ns ?: clock_wall_ns();
	bool is_cut = end_ns > filter->since_ns + LONGEST_LANES_NS;
	if (is_cut)
		filter->since_ns = end_ns - LONGEST_LANES_NS;
	err = read_events(&inquiry, (struct event_selection){ .query.types = THREADS_EVENT_TYPES }, &events)
		      ?: event_limit_finish(&inquiry.limit, events);
	if (err)
		return err;
	if (!events->list.count)
		return problem_set(&request->problem, -ENODATA, "no events in that range%s",
				   filter->where_count ? " have those labels" : "");

	answer_note_filters(&inquiry.query, &words);
	struct threads_options options = {
		.filter = filter,
		.filters = words.filters,
		.left_out = is_cut ? "all but the last hour of the range" : answer_left_out(request, &room),
		.step_ns = inquiry.limit.step_ns,
		.data_only = true,
	};
	return threads_page_write(events, &options, request->body);
}
