#include "render/events/stalls.h"

#include <inttypes.h>
#include <string.h>

#include "base/notes.h"
#include "base/text.h"
#include "render/events/words.h"
#include "render/text/json_output.h"

#define INDENT 11
/* Less time than this share on a run queue is not worth a word. */
#define QUEUED_PARTS 10

static uint64_t length_of(const struct event *stall)
{
	return stall->end_ns - stall->start_ns;
}

static void list_limits(const struct stalls *stalls, struct notes *notes)
{
	uint64_t shortest_ns = stalls->has_more ? length_of(&stalls->list.items[stalls->list.count - 1]) : 0;

	if (stalls->question.site)
		shortest_ns = 0;
	shortest_ns = MAX(shortest_ns, stalls->question.min_ns);
	if (!(stalls->contents & EVENTS_HAVE_WAITS))
		notes_add(notes,
			  "Waits were not recorded, and runs are inferred from samples; run ebprofd with --offcpu.");
	else if (!(stalls->contents & EVENTS_HAVE_WAKERS))
		notes_add(notes, "Who ended each wait was not recorded; run ebprofd with --wakers.");
	if (stalls->threshold_ns > MAX(shortest_ns, NS_PER_US))
		notes_add(notes, "Some windows kept only their stalls of %s or more.",
			  units_duration(stalls->threshold_ns).text);
	if (stalls->contents & EVENTS_LACK_SOME_WAITS)
		notes_add(notes, "Options of ebprofd, such as --state, left some waits out.");
	if (stalls->contents & EVENTS_HAVE_LOSSES)
		notes_add(notes, "Some stacks were lost, and their events with them; `ebprof explain` says how much.");
	if (stalls->step_ns > shortest_ns)
		notes_add(notes, "Waits shorter than %s may have been sampled, and those are not listed.",
			  units_duration(stalls->step_ns).text);
}

static void write_what(const struct events *events, const struct event *stall, FILE *stream)
{
	const char *object = events_label(events, stall_cause(stall), label_names[LABEL_OBJECT]);
	uint64_t queued_ns = stall->end_ns - stall->wake_ns;

	event_write_reason(stall_reason(events, stall), object, stream);
	if (stall->type == EVENT_RUN)
		fputs(stall->flags & EVENT_IS_SAMPLED ? ", by its samples" : ", without a wait", stream);
	if (stall->wake_ns > stall->start_ns && queued_ns > length_of(stall) / QUEUED_PARTS)
		fprintf(stream, "; %s of it on a run queue", units_duration(queued_ns).text);
	if (stall->flags & EVENT_START_IS_UNKNOWN)
		fputs("; it began before recording did", stream);
	if (stall->flags & EVENT_IS_UNFINISHED)
		fputs("; it had not ended", stream);
}

/* Its stack is always the same. */
static bool is_timer(const struct events *events, uint32_t waker)
{
	return !strcmp(events_label(events, waker, label_names[LABEL_THREAD]) ?: "", "[timer]");
}

static void write_stall(struct stalls *stalls, const struct event *stall, FILE *stream)
{
	const struct events *events = stalls->events;

	fprintf(stream, "%*s  %s  ", INDENT - 2, units_duration(length_of(stall)).text,
		event_moment(stall->start_ns).text);
	event_write_thread(events, stall->context, stream);
	fputs(": ", stream);
	write_what(events, stall, stream);
	if (events_site(events, &stalls->sites, stall->context)) {
		fprintf(stream, "\n%*sin ", INDENT, "");
		event_write_site(events, &stalls->sites, stall->context, stream);
	}
	if (stall->waker != NO_CONTEXT) {
		fprintf(stream, "\n%*sended by ", INDENT, "");
		event_write_thread(events, stall->waker, stream);
		if (!is_timer(events, stall->waker) && events_site(events, &stalls->sites, stall->waker)) {
			fputs(" in ", stream);
			event_write_site(events, &stalls->sites, stall->waker, stream);
		}
	}
	fputc('\n', stream);
}

static void write_distribution(const struct stalls *stalls, FILE *stream)
{
	const struct stall_distribution *figures = &stalls->distribution;

	fprintf(stream, "%s: %s%s wait%s, %s in all\n  median %s   p99 %s   longest %s\n\n", stalls->question.site,
		figures->is_estimated ? "about " : "", description_format_count((double)figures->count).text,
		figures->count == 1 ? "" : "s", units_duration(figures->total_ns).text,
		units_duration(figures->median_ns).text, units_duration(figures->p99_ns).text,
		units_duration(figures->longest_ns).text);
}

static void write_next(const struct stalls *stalls, const char *directory, FILE *stream)
{
	const struct event *longest = stalls->list.items;

	fprintf(stream, "Next: ebprof %s ", longest->type == EVENT_RUN ? "explain" : "threads");
	text_write_quoted(directory, stream);
	fprintf(stream, " --since %s --until %s", event_moment(longest->start_ns).text,
		event_moment(longest->end_ns + NS_PER_MS - 1).text);
	if (longest->type == EVENT_RUN)
		fprintf(stream, " --where tid=%" PRIu32 "\n", stalls->events->threads.items[longest->thread].tid);
	else
		fputs(" -o stall.html\n", stream);
}

int stalls_write(struct stalls *stalls, const char *directory, FILE *stream)
{
	CLEANUP(notes_release) struct notes limits = { 0 };

	if (stalls->distribution.count)
		write_distribution(stalls, stream);
	if (stalls->list.count)
		fprintf(stream, "%*s  %-*s  THREAD AND REASON\n", INDENT - 2, "LENGTH",
			(int)strlen(event_moment(0).text), "START");
	else if (stalls->question.site && !stalls->distribution.count)
		fprintf(stream, "No stall has the site %s. `ebprof explain` lists the sites.\n", stalls->question.site);
	else if (!stalls->question.site)
		fprintf(stream, "No stall or run of %s or more.\n", units_duration(stalls->question.min_ns).text);
	ARRAY_FOREACH(stall, stalls->list)
		write_stall(stalls, stall, stream);
	if (stalls->has_more)
		fprintf(stream, "%*sThere are shorter ones; --limit 0 shows all.\n", INDENT, "");

	list_limits(stalls, &limits);
	if (stalls->list.count)
		fputc('\n', stream);
	for (size_t i = 0; i < notes_count(&limits); i++)
		fprintf(stream, "%-*s %s\n", (int)strlen("Not seen:"), i ? "" : "Not seen:", notes_get(&limits, i));
	if (stalls->list.count)
		write_next(stalls, directory, stream);
	return 0;
}

static json_t *waker_json(struct stalls *stalls, uint32_t waker)
{
	const struct events *events = stalls->events;
	const struct event_thread *thread = &events->threads.items[events->contexts.items[waker].thread];

	return json_pack("{so so sI sI so so}", "process", event_label_json(events, waker, LABEL_PROCESS), "thread",
			 event_label_json(events, waker, LABEL_THREAD), "pid", (json_int_t)thread->pid, "tid",
			 (json_int_t)thread->tid, "site", event_text_json(events_site(events, &stalls->sites, waker)),
			 "stack", event_stack_json(events, waker));
}

static json_t *stall_json(struct stalls *stalls, const struct event *stall)
{
	const struct events *events = stalls->events;
	const struct event_thread *thread = &events->threads.items[stall->thread];
	json_t *json = json_pack(
		"{sI sI sI sI sI so so so ss so so sb sb sb so}", "start_ns", (json_int_t)stall->start_ns,
		"duration_us", (json_int_t)(length_of(stall) / NS_PER_US), "queued_us",
		(json_int_t)((stall->end_ns - stall->wake_ns) / NS_PER_US), "pid", (json_int_t)thread->pid, "tid",
		(json_int_t)thread->tid, "process", event_label_json(events, stall->context, LABEL_PROCESS), "thread",
		event_label_json(events, stall->context, LABEL_THREAD), "host", event_text_json(thread->host), "reason",
		stall_reason(events, stall), "object", event_label_json(events, stall_cause(stall), LABEL_OBJECT),
		"site", event_text_json(events_site(events, &stalls->sites, stall->context)), "unfinished",
		stall->flags & EVENT_IS_UNFINISHED, "start_unknown", stall->flags & EVENT_START_IS_UNKNOWN, "estimated",
		stall->flags & EVENT_IS_SAMPLED, "stack", event_stack_json(events, stall->context));

	if (json && stall->waker != NO_CONTEXT &&
	    json_object_set_new(json, "waker", waker_json(stalls, stall->waker))) {
		json_decref(json);
		return NULL;
	}
	return json;
}

static json_t *distribution_json(const struct stalls *stalls)
{
	const struct stall_distribution *figures = &stalls->distribution;

	return json_pack("{ss sI sI sI sI sI sb}", "site", stalls->question.site, "count", (json_int_t)figures->count,
			 "total_us", (json_int_t)(figures->total_ns / NS_PER_US), "median_us",
			 (json_int_t)(figures->median_ns / NS_PER_US), "p99_us",
			 (json_int_t)(figures->p99_ns / NS_PER_US), "max_us",
			 (json_int_t)(figures->longest_ns / NS_PER_US), "estimated", figures->is_estimated);
}

int stalls_write_json(struct stalls *stalls, FILE *stream)
{
	CLEANUP(notes_release) struct notes limits = { 0 };
	json_t *list = json_array(), *not_seen = json_array();

	ARRAY_FOREACH(stall, stalls->list)
		list = event_append_json(list, stall_json(stalls, stall));
	list_limits(stalls, &limits);
	for (size_t i = 0; i < notes_count(&limits); i++)
		not_seen = event_append_json(not_seen, json_string(notes_get(&limits, i)));
	return json_output_write(json_pack("{so sb so* sI sI so}", "stalls", list, "more", stalls->has_more,
					   "distribution", stalls->question.site ? distribution_json(stalls) : NULL,
					   "step_us", (json_int_t)(stalls->step_ns / NS_PER_US), "threshold_us",
					   (json_int_t)(stalls->threshold_ns / NS_PER_US), "not_seen", not_seen),
				 stream);
}
