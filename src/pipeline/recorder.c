#include "pipeline/recorder.h"

#include <string.h>

#include "base/clock.h"
#include "base/reserve.h"
#include "export/describe.h"

/* Time for the kernel to learn of a cut before it is due. It also keeps two windows from having one name. */
#define CUT_LEAD_NS (2 * NS_PER_MS)
#define TAKE_OVER_LEAD_NS (50 * NS_PER_MS)
#define CLOCK_STEP_NS ((int64_t)(50 * NS_PER_MS))
/* It takes two looks to see that an event's clock has stopped. */
#define LOOKS_AFTER_HOTPLUG 3
#define MAX_WAITING_WINDOWS 3
#define CLOSING_POLL_US 2000
#define LEAST_EARLY_WINDOW_NS NS_PER_SECOND

/* Whole microseconds, like every cut, so that weights add up exactly. */
static uint64_t whole_us(uint64_t ns)
{
	return ns / NS_PER_US * NS_PER_US;
}

/* The thread may be preempted between two readings, so the tightest of a few is taken. */
static int64_t read_wall_offset(void)
{
	uint64_t best_gap_ns = UINT64_MAX;
	int64_t offset_ns = 0;

	for (int attempt = 0; attempt < 3; attempt++) {
		uint64_t before_ns = clock_monotonic_ns(), wall_ns = clock_wall_ns(),
			 gap_ns = clock_monotonic_ns() - before_ns;
		if (gap_ns < best_gap_ns) {
			best_gap_ns = gap_ns;
			offset_ns = (int64_t)(whole_us(wall_ns) - whole_us(before_ns));
		}
	}
	return offset_ns;
}

static bool has_clock_stepped(const struct recorder *recorder)
{
	return llabs(read_wall_offset() - recorder->wall_offset_ns) > CLOCK_STEP_NS;
}

static void follow_clock(struct recorder *recorder)
{
	recorder->wall_offset_ns = read_wall_offset();
	programs_controls(recorder->programs)->wall_offset_ns = recorder->wall_offset_ns;
}

int recorder_new(const struct options *options, struct pending_command command, const struct recorder_parts *shared,
		 struct recorder **ret, struct problem *problem)
{
	CLEANUP(recorder_free) struct recorder *recorder = calloc(1, sizeof(*recorder));
	CLEANUP(features_release) struct features features = { 0 };

	if (!recorder)
		return problem_set(problem, -ENOMEM, "out of memory");
	recorder->options = options;

	int err = features_probe(options->resume_hook != OPTIONS_RESUME_AUTO, &features, problem);
	if (!err)
		err = plan_make(options, &features, &recorder->plan, problem);
	if (!err)
		err = programs_new(&recorder->plan.programs, &features, &recorder->programs, problem);
	if (!err)
		err = feed_new(recorder->programs, recorder->plan.max_queued_bytes, options->lines || options->jvm_maps,
			       &recorder->feed, problem);
	if (!err) {
		struct pipeline_parts parts = {
			.options = options,
			.plan = &recorder->plan,
			.programs = recorder->programs,
			.feed = recorder->feed,
			.keeper = shared->keeper,
			.command = command,
			.deliver = shared->deliver,
			.context = shared->context,
		};
		governor_init(&recorder->governor, options, &recorder->plan, recorder->programs);
		err = pipeline_new(&parts, &recorder->pipeline, problem);
	}
	if (err)
		return err;

	*ret = TAKE(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	/* A sleeper's stack is believed only if the hooks would have told of its waking, so they outlast the last
	 * window. */
	while (recorder->pipeline && pipeline_status(recorder->pipeline).waiting_windows)
		usleep(CLOSING_POLL_US);
	if (recorder->programs)
		programs_stop(recorder->programs);
	pipeline_free(recorder->pipeline);
	feed_free(recorder->feed);
	programs_free(recorder->programs);
	plan_release(&recorder->plan);
	free(recorder);
}

int recorder_start(struct recorder *recorder, struct problem *problem)
{
	struct found_thread *threads = NULL;
	size_t count = 0;

	int err = programs_attach(recorder->programs, problem);
	if (err)
		return err;

	err = programs_find_threads(recorder->programs, clock_monotonic_ns(), &threads, &count);
	if (err)
		return problem_set(problem, err, "cannot list the threads: %s; see `ebprofd --check`", strerror(-err));

	follow_clock(recorder);
	recorder->cpu_at_start.reading = cpu_count_read(recorder->programs);
	recorder->cpu_at_start.cut_ns = recorder->window_start_ns = whole_us(clock_monotonic_ns());
	programs_start(recorder->programs, recorder->window_start_ns);
	pipeline_preload(recorder->pipeline, threads, count);
	return 0;
}

void recorder_cut_by(struct recorder *recorder, uint64_t time_ns)
{
	uint64_t cut_ns = whole_us(MAX(time_ns, clock_monotonic_ns() + CUT_LEAD_NS));

	if (recorder->cut_ns && recorder->cut_ns <= cut_ns)
		return;
	recorder->cut_ns = cut_ns;
	programs_set_cut(recorder->programs, cut_ns);
}

uint64_t recorder_close_window(struct recorder *recorder, bool keeps_it)
{
	struct timespec cut = clock_deadline(recorder->cut_ns + MAX_SWITCH_LAG_NS);
	struct window_facts facts = {
		.start_ns = recorder->window_start_ns + recorder->wall_offset_ns,
		.end_ns = recorder->cut_ns + recorder->wall_offset_ns,
	};
	struct map_dump dump;

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &cut, NULL) == EINTR)
		continue;
	if (has_clock_stepped(recorder))
		follow_clock(recorder);
	struct cpu_mark cpu_at_end = { cpu_count_read(recorder->programs), recorder->cut_ns };
	map_dump_take(recorder->programs, &dump);
	/* In case an event could not be reopened at the time. */
	recorder->cpu_looks_left = MAX(recorder->cpu_looks_left, 1);
	governor_take_steps(&recorder->governor, facts.steps);

	CLEANUP(notes_release) struct notes notes = { 0 };
	struct metadata *metadata = NULL;
	governor_end_window(&recorder->governor, recorder->pipeline, &dump, &notes);
	WITH_RESERVE(keeps_it && describe_window(recorder->options, &recorder->plan, &facts, &metadata));
	if (metadata)
		notes_copy(&metadata->notes, &notes);
	if (metadata)
		cpu_check_set_count(metadata, &recorder->cpu_at_start, &cpu_at_end);
	recorder->cpu_at_start = cpu_at_end;
	pipeline_close_window(recorder->pipeline, &dump, metadata);
	recorder->window_start_ns = TAKE_OR(recorder->cut_ns, 0);
	return facts.end_ns;
}

void recorder_take_over(struct recorder *recorder, struct recorder *old)
{
	if (old->cut_ns && old->cut_ns < clock_monotonic_ns() + 2 * TAKE_OVER_LEAD_NS)
		recorder_close_window(old, true);

	uint64_t cut_ns = clock_monotonic_ns() + TAKE_OVER_LEAD_NS;
	recorder->wall_offset_ns = programs_controls(recorder->programs)->wall_offset_ns = old->wall_offset_ns;
	recorder_cut_by(recorder, cut_ns);
	recorder_cut_by(old, cut_ns);
}

bool recorder_is_backlogged(const struct recorder *recorder)
{
	return pipeline_status(recorder->pipeline).waiting_windows > MAX_WAITING_WINDOWS;
}

void recorder_schedule(struct recorder *recorder)
{
	uint64_t interval_ns = recorder->options->interval_ns;
	uint64_t earliest_ns = clock_monotonic_ns() + 2 * CUT_LEAD_NS + recorder->wall_offset_ns;

	if (!recorder->options->to_stdout && !recorder_is_backlogged(recorder))
		recorder_cut_by(recorder, (earliest_ns / interval_ns + 1) * interval_ns - recorder->wall_offset_ns);
}

static void follow_cpus(struct recorder *recorder)
{
	uint64_t hotplug_ns = programs_controls(recorder->programs)->hotplug_ns;

	if (recorder->hotplug_ns != hotplug_ns)
		recorder->cpu_looks_left = LOOKS_AFTER_HOTPLUG;
	recorder->hotplug_ns = hotplug_ns;
	if (!recorder->cpu_looks_left)
		return;
	recorder->cpu_looks_left--;
	sideband_follow_cpus(feed_sideband(recorder->feed));
	programs_follow_cpus(recorder->programs);
}

void recorder_tick(struct recorder *recorder)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct pipeline_status status = pipeline_status(recorder->pipeline);
	bool is_short_of_memory = governor_tick(&recorder->governor, recorder->programs, recorder->pipeline);

	follow_cpus(recorder);
	recorder_schedule(recorder);

	bool may_end_early = !status.waiting_windows && now_ns - recorder->window_start_ns >= LEAST_EARLY_WINDOW_NS;
	if (status.wants_cut)
		governor_note_full_window(&recorder->governor, may_end_early);
	if (!recorder->options->to_stdout &&
	    (has_clock_stepped(recorder) || ((is_short_of_memory || status.wants_cut) && may_end_early)))
		recorder_cut_by(recorder, now_ns);
}
