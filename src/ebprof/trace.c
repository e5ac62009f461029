#include "ebprof/trace.h"

#include <string.h>

#include "ebprof/event_input.h"
#include "ebprof/output.h"
#include "ebprof/selection.h"
#include "render/events/chrome_trace.h"

/* Chrome and speedscope read a file as one string, and that has a limit. */
#define LARGE_TRACE_BYTES (256 * MIB)

static bool label_is_of_thread(const char *key)
{
	static const char *const keys[] = { "pid",       "tid",  "cgroup",  "unit",   "container", "pod",
					    "namespace", "host", "process", "thread", "cmdline" };

	for (size_t i = 0; i < LENGTH(keys); i++)
		if (!strcmp(key, keys[i]))
			return true;
	return false;
}

/* Whether it may leave out some of a thread's events, and keep others. */
static bool splits_threads(const struct profile_filter *filter)
{
	for (size_t i = 0; i < filter->where_count; i++)
		if (!label_is_of_thread(filter->where[i].key))
			return true;
	return filter->focus || filter->ignore || filter->hide_idle;
}

int trace_convert(const struct invocation *invocation)
{
	const struct profile_filter *filter = &invocation->selection->filter;
	enum kind kind = invocation->selection->kind;
	struct chrome_trace_options options = { filter->since_ns, filter->until_ns, !splits_threads(filter),
						.has_whole_lives = !filter->where_count };
	struct event_selection selection = { .takes_whole_windows = true };
	CLEANUP(events_free) struct events *events = NULL;
	CLEANUP(output_release) struct output output = { 0 };

	if (kind == KIND_CPU || kind == KIND_OFFCPU) {
		selection.query.types = 1 << (kind == KIND_CPU ? EVENT_SAMPLE : EVENT_WAIT);
		options.is_complete = false;
	} else if (kind && kind != KIND_WALL && kind != KIND_WAKERS) {
		log_error("a trace has no --kind %s: cpu gives samples alone, and offcpu waits alone",
			  kind_info(kind)->name);
		return STATUS_WRONG_CALL;
	}
	if (event_input_load(invocation, selection, &events) || output_open(&output, invocation))
		return STATUS_FAILED;

	int err = chrome_trace_write(events, &options, output.stream);
	if (ftell(output.stream) > (long)LARGE_TRACE_BYTES)
		log_warning("the trace takes %s, which is too much for some viewers; narrow it with --since or --where",
			    units_size(ftell(output.stream)).text);
	return output_finish(&output, err);
}
