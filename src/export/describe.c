#include "export/describe.h"

#include <limits.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/insist.h"
#include "base/text.h"
#include "store/metadata.h"
#include "store/window.h"

#define TIME_BYTES 40

static json_t *printable(const char *text)
{
	CLEANUP(free) char *copy = strdup(text);

	if (copy)
		text_make_printable(copy);
	return json_string(copy ? copy : "");
}

static json_t *utc_time(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	char text[TIME_BYTES];
	struct tm fields;

	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
	return json_sprintf("%s.%03uZ", text, (unsigned)(unix_ns % NS_PER_SECOND / NS_PER_MS));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *describe_kind(enum kind kind, const struct options *options, const struct plan *plan,
			     const uint64_t *steps)
{
	const struct programs_plan *programs = &plan->programs;
	json_t *json = json_pack("{ss}", "unit", unit_name(kind_info(kind)->unit));

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++) {
		const struct source_info *info = source_info(source);
		bool is_wait_kind = source == SOURCE_WAIT && kind_info(kind)->unit == UNIT_MICROSECONDS;
		if (programs->sources[source] && (info->kind == kind || is_wait_kind))
			set_count(json, info->step_key, steps[source] / info->step_divisor);
	}

	if (kind == KIND_CPU && programs->events[SOURCE_CPU].period)
		set_count(json, "period_ns", programs->events[SOURCE_CPU].period);
	if (kind == KIND_EVENT)
		json_object_set_new(json, "event", printable(options->event));
	if (kind == KIND_EVENT && programs->events[SOURCE_EVENT].period)
		set_count(json, "period_events", programs->events[SOURCE_EVENT].period);
	if (kind == KIND_ALLOC)
		json_object_set_new(json, "live", json_boolean(programs->settings.live_allocations));
	return json;
}

json_t *describe_window(const struct options *options, const struct plan *plan, const struct window_facts *facts)
{
	/* In a pod the host name is the pod's. */
	const char *host_name = getenv("EBPROFD_HOST");
	const struct perf_event_choice *clock = &plan->programs.events[SOURCE_CPU];
	struct utsname host = { 0 };
	json_t *kinds = json_object(), *group_by = json_array();

	uname(&host);
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (kinds && options->kinds[kind])
			INSIST(json_object_set_new(kinds, kind_info(kind)->name,
						   describe_kind(kind, options, plan, facts->steps)));
	ARRAY_FOREACH(label, options->group_by)
		json_array_append_new(group_by, json_string(*label));

	json_t *metadata = json_pack(
		"{si ss so so sI sI so so ss s{ss so} ss sI ss ss so sb so s[]}", "format", WINDOW_FORMAT, "version",
		EBPROFD_VERSION, "start", utc_time(facts->start_ns), "end", utc_time(facts->end_ns), "start_ns",
		(json_int_t)facts->start_ns, "end_ns", (json_int_t)facts->end_ns, "host",
		printable(host_name && *host_name ? host_name : host.nodename), "kernel", printable(host.release),
		"arch", host.machine, "target", "type", options_target_names[options->target], "value",
		printable(options->target_value), "event", clock->name, "rate_hz",
		(json_int_t)(clock->period ? NS_PER_SECOND / clock->period : clock->rate_hz), "unwind",
		options_unwind_names[options->unwind], "resume_hook", plan_resume_hook_name(plan->programs.resume_hook),
		"group_by", group_by, "lines", options->lines, "kinds", kinds, "notes");
	for (const char *const *note = plan->notes; metadata && *note; note++)
		metadata_add_note(metadata, *note);
	return metadata;
}
