#include "render/events/critical_path.h"

#include <inttypes.h>

#include "ebprof/event_input.h"
#include "ebprof/output.h"
#include "ebprof/selection.h"

#define SHOWN_LINKS 20

static int choose_thread(const struct events *events, const char *directory, uint32_t tid, uint32_t *ret_thread)
{
	bool has_waits = false;

	ARRAY_FOREACH(coverage, events->coverage)
		has_waits |= coverage->contents & EVENTS_HAVE_WAITS;
	*ret_thread = critical_path_thread(events, tid);
	if (!has_waits)
		log_error("%s has no waits to follow; record them with ebprofd --wall --wakers", directory);
	else if (*ret_thread != NO_THREAD)
		return 0;
	else if (tid)
		log_error("%s has no events of thread %" PRIu32 " in that time; `ebprof stalls` shows TIDs", directory,
			  tid);
	else
		log_error("%s holds no COMMAND in that time; name a thread with --tid", directory);
	return -ENODATA;
}

static int run_critical_path(const struct invocation *invocation)
{
	CLEANUP(events_free) struct events *events = NULL;
	CLEANUP(critical_path_release) struct critical_path path = { 0 };
	CLEANUP(output_release) struct output output = { 0 };
	bool is_json = invocation_value(invocation, "json") || output_is(invocation, ".json");
	struct event_query query = { 0 };
	uint64_t limit = SHOWN_LINKS, tid = 0;
	uint32_t thread;

	if (!is_json && !output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt or .json");
	if (invocation_count(invocation, "limit", 0, UINT32_MAX, &limit) ||
	    invocation_count(invocation, "tid", 1, UINT32_MAX, &tid) ||
	    selection_parse_moment(invocation, "since", &query.since_ns) ||
	    selection_parse_moment(invocation, "until", &query.until_ns))
		return STATUS_WRONG_CALL;
	if (query.until_ns && query.until_ns <= query.since_ns) {
		log_error("--since must be before --until");
		return STATUS_WRONG_CALL;
	}
	/* A thread that ran through the whole range is known only by what it did around it. */
	struct event_selection selection = { .query = query, .takes_whole_windows = true };
	if (event_input_load(invocation, selection, &events) ||
	    choose_thread(events, invocation->arguments.items[0], tid, &thread))
		return STATUS_FAILED;

	int err = critical_path_find(&path, events, thread, query.since_ns, query.until_ns);
	if (!err && !path.steps.count) {
		log_error("thread %" PRIu32 " did not exist in that time", events->threads.items[thread].tid);
		return STATUS_FAILED;
	}
	if (output_open(&output, invocation))
		return STATUS_FAILED;
	if (!err)
		err = is_json ? critical_path_write_json(&path, output.stream)
			      : critical_path_write(&path, limit, output.stream);
	return output_finish(&output, err);
}

static const struct command_option options[] = {
	{ "tid", 0, "TID", "the thread; default that of the COMMAND or the process that was profiled" },
	{ "since", 0, "TIME", "only from then on" },
	{ "until", 0, "TIME", "only until then" },
	{ "limit", 'n', "N", "show so many links of the chain; default 20; 0 for all" },
	{ "json", 0, NULL, "every step, as JSON" },
	{ "output", 'o', "FILE", "write F.txt or F.json" },
	{ 0 },
};

const struct command critical_path_command = {
	.name = "critical-path",
	.usage = "DIR",
	.summary = "what a thread's time depended on, through threads and processes",
	.examples = "  ebprof critical-path build-profile\n"
		    "  ebprof critical-path profiles --tid 4711 --since 14:03:07.1 --until 14:03:07.5\n",
	.notes = "Record with --wall --wakers. Without --wakers, only waits for child processes are followed.\n",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_critical_path,
};
