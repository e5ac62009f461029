#include "render/events/stalls.h"

#include "ebprof/event_input.h"
#include "ebprof/output.h"
#include "ebprof/selection.h"

#define SHOWN_STALLS 10
#define JSON_STALLS 1000

static int run_stalls(const struct invocation *invocation)
{
	CLEANUP(events_free) struct events *events = NULL;
	CLEANUP(stalls_release) struct stalls stalls = { 0 };
	CLEANUP(output_release) struct output output = { 0 };
	const struct profile_filter *filter = &invocation->selection->filter;
	bool is_json = invocation_value(invocation, "json") || output_is(invocation, ".json");
	uint64_t limit = invocation_value(invocation, "min") && is_json ? 0 : is_json ? JSON_STALLS : SHOWN_STALLS;
	struct stall_question question = { filter->since_ns, filter->until_ns,
					   .site = invocation_value(invocation, "site") };
	struct event_selection selection = { .finds_ends = true };
	enum kind kind = invocation->selection->kind;

	if (!is_json && !output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt or .json");
	if (kind && kind != KIND_CPU && kind != KIND_OFFCPU && kind != KIND_WALL && kind != KIND_WAKERS) {
		log_error("stalls has no --kind %s: cpu gives runs alone, and offcpu waits alone",
			  kind_info(kind)->name);
		return STATUS_WRONG_CALL;
	}
	question.min_ns = question.site ? 0 : STALLS_DEFAULT_MIN_NS;
	if (invocation_count(invocation, "limit", 0, UINT32_MAX, &limit) ||
	    invocation_duration(invocation, "min", &question.min_ns))
		return STATUS_WRONG_CALL;
	question.limit = limit;
	selection.query = stalls_query(&question, &selection.longest);
	if (kind && kind != KIND_WALL)
		selection.query.types = 1 << (kind == KIND_CPU ? EVENT_RUN : EVENT_WAIT);
	if (event_input_load(invocation, selection, &events) || output_open(&output, invocation))
		return STATUS_FAILED;

	int err = stalls_find(&stalls, events, &question);
	if (!err)
		err = is_json ? stalls_write_json(&stalls, output.stream)
			      : stalls_write(&stalls, invocation->arguments.items[0], output.stream);
	return output_finish(&output, err);
}

static const struct command_option options[] = {
	{ "min", 0, "TIME", "leave out shorter ones; default 1ms" },
	{ "site", 0, "FUNCTION", "only this site's, with the count, median and p99 of its waits" },
	{ "limit", 'n', "N", "show so many; default 10; in JSON 1000, or all with --min; 0 for all" },
	{ "json", 0, NULL, "the same as JSON, with whole stacks" },
	{ "output", 'o', "FILE", "write F.txt or F.json" },
	{ 0 },
};

const struct command stalls_command = {
	.name = "stalls",
	.usage = "DIR...",
	.summary = "the longest single waits and runs, with when and why",
	.examples = "  ebprof stalls profiles --since 1h --min 100ms\n"
		    "  ebprof stalls profiles --where unit=shop.service --site fetch_cart\n",
	.notes =
		"A stall is one wait in the middle of work, or one run on the CPU without a wait. Idle waits are left out.\n"
		"--kind offcpu lists only waits, and --kind cpu only runs.\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_stalls,
};
