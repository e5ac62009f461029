#include "export/describe.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"

#define TIME_BYTES 48

static const char *utc_time(struct metadata *metadata, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	char text[TIME_BYTES];
	struct tm fields;

	size_t length = strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
	snprintf(text + length, sizeof(text) - length, ".%03uZ", (unsigned)(unix_ns % NS_PER_SECOND / NS_PER_MS));
	return metadata_keep(metadata, text);
}

#define STEP_CASE(id, kind, programs, least_step, field, divisor, ...)                                                 \
	if (source == SOURCE_##id)                                                                                     \
		own->field = step / (divisor);

static void set_step(struct kind_metadata *own, enum stack_source source, uint64_t step)
{
	KINDS(KINDS_SKIP, STEP_CASE)
}

static struct kind_metadata describe_kind(enum kind kind, const struct programs_plan *programs, const uint64_t *steps)
{
	struct kind_metadata own = {
		.is_on = true,
		.unit = unit_name(kind_info(kind)->unit),
		.period_ns = kind == KIND_CPU ? programs->events[SOURCE_CPU].period : 0,
		.period_events = kind == KIND_EVENT ? programs->events[SOURCE_EVENT].period : 0,
		.has_probes = kind == KIND_ALLOC,
		.live = kind == KIND_ALLOC && programs->settings.live_allocations,
	};

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++) {
		bool is_wait_kind = source == SOURCE_WAIT && KINDS_OF_THREAD_WAITS >> kind & 1;
		if (programs->sources[source] && (source_info(source)->kind == kind || is_wait_kind))
			set_step(&own, source, steps[source]);
	}
	return own;
}

static int describe_host(struct metadata *metadata)
{
	/* In a pod the host name is the pod's. */
	const char *host_name = getenv("EBPROFD_HOST");
	struct utsname host = { 0 };

	uname(&host);
	metadata->host = metadata_keep(metadata, host_name && *host_name ? host_name : host.nodename);
	metadata->kernel = metadata_keep(metadata, host.release);
	metadata->arch = metadata_keep(metadata, host.machine);
	return metadata->host && metadata->kernel && metadata->arch ? 0 : -ENOMEM;
}

/* A reload frees the options while their windows may still wait for the disk, so their texts are copied. */
static int describe_options(struct metadata *metadata, const struct options *options)
{
	metadata->target.type = options_target_names[options->target];
	metadata->target.value = metadata_keep(metadata, options->target_value);
	metadata->unwind = options_unwind_names[options->unwind];
	metadata->lines = options->lines;
	if (options->kinds[KIND_EVENT] &&
	    !(metadata->kinds[KIND_EVENT].event = metadata_keep(metadata, options->event)))
		return -ENOMEM;

	ARRAY_FOREACH(label, options->group_by) {
		const char *kept = metadata_keep(metadata, *label);
		if (!kept || ARRAY_PUSH(metadata->group_by, kept))
			return -ENOMEM;
	}
	return metadata->target.value ? 0 : -ENOMEM;
}

int describe_window(const struct options *options, const struct plan *plan, const struct window_facts *facts,
		    struct metadata **ret)
{
	const struct perf_event_choice *clock = &plan->programs.events[SOURCE_CPU];
	CLEANUP(metadata_free) struct metadata *metadata = NULL;

	if (metadata_new(&metadata))
		return -ENOMEM;
	metadata->format = WINDOW_FORMAT;
	metadata->version = EBPROFD_VERSION;
	metadata->start = utc_time(metadata, facts->start_ns);
	metadata->end = utc_time(metadata, facts->end_ns);
	metadata->start_ns = facts->start_ns;
	metadata->end_ns = facts->end_ns;
	metadata->event = clock->name;
	metadata->rate_hz = clock->period ? NS_PER_SECOND / clock->period : clock->rate_hz;
	metadata->resume_hook = plan_resume_hook_name(plan->programs.resume_hook);
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (options->kinds[kind])
			metadata->kinds[kind] = describe_kind(kind, &plan->programs, facts->steps);

	if (!metadata->start || !metadata->end || describe_host(metadata) || describe_options(metadata, options) ||
	    notes_copy(&metadata->notes, &plan->notes))
		return -ENOMEM;
	*ret = TAKE(metadata);
	return 0;
}
