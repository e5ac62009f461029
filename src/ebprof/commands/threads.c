#include "analysis/events/fewer.h"
#include "ebprof/event_input.h"
#include "ebprof/picture.h"
#include "ebprof/selection.h"
#include "render/picture/threads_page.h"

/* A page with more takes many seconds to open. */
#define DEFAULT_EVENTS 1500000
#define LEAST_EVENTS 100
#define MOST_EVENTS 20000000

static int run_threads(const struct invocation *invocation)
{
	CLEANUP(events_free) struct events *events = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	struct flame_options words = { 0 };
	uint64_t limit = DEFAULT_EVENTS;

	if (output_path(invocation) && !output_is(invocation, ".html") && !output_is(invocation, ".htm"))
		return output_refuse_suffix(invocation, ".html");
	if (!output_path(invocation) && isatty(STDOUT_FILENO)) {
		log_error("the lanes are a page; add -o threads.html");
		return STATUS_WRONG_CALL;
	}
	if (invocation_count(invocation, "limit", LEAST_EVENTS, MOST_EVENTS, &limit))
		return STATUS_WRONG_CALL;

	struct event_limit fewer = { .count = limit };
	struct event_selection selection = { .query.types = THREADS_EVENT_TYPES,
					     .after_window = event_limit_hold,
					     .context = &fewer };
	if (event_input_load(invocation, selection, &events))
		return STATUS_FAILED;
	if (!events->list.count) {
		log_error(
			"%s: no events; nothing ran or waited, or none match --since, --until, --where, --focus and --ignore",
			invocation->arguments.items[0]);
		return STATUS_FAILED;
	}
	if (output_open(&output, invocation))
		return STATUS_FAILED;

	int err = event_limit_finish(&fewer, events);
	if (fewer.step_ns)
		log_warning(
			"there are more than %s events, so waits under %s are sampled; shorten the period to see each",
			description_format_count((double)limit).text, units_duration(fewer.step_ns).text);
	picture_note_filters(invocation, &words);
	struct threads_options options = { &invocation->selection->filter, words.filters,
					   invocation_value(invocation, "title"), .step_ns = fewer.step_ns };
	return output_finish(&output, err ?: threads_page_write(events, &options, output.stream));
}

const struct command threads_command = {
	.name = "threads",
	.usage = "DIR... -o F.html",
	.summary = "a lane for each thread over time, as one file that works offline",
	.examples = "  ebprof threads profiles --since 14:03 --until 14:04 -o threads.html\n"
		    "  ebprof threads profiles --since 1h --where unit=shop.service -o shop.html\n",
	.notes = "Record with --offcpu to see waits, and with --wakers to see who ended each.\n",
	.options =
		(const struct command_option[]){
			{ "output", 'o', "FILE", "write F.html" },
			{ "title", 0, "TEXT", "the page's heading" },
			{ "limit", 'n', "N", "past so many events, sample the shortest; default 1500000" },
			{ 0 },
		},
	.selects = true,
	.min_arguments = 1,
	.run = run_threads,
};
