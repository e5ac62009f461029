#include "analysis/timeline.h"

#include "base/clock.h"
#include "ebprof/input.h"
#include "ebprof/output.h"
#include "ebprof/picture.h"
#include "render/picture/timeline_page.h"
#include "store/event_reader.h"

#define MAX_TEXT_POINTS 120
#define MAX_PAGE_POINTS 1500

struct survey {
	enum kind kind;
	struct profile_filter filter;
	struct period period;
	struct timeline timeline;
	/* 0 to choose one that gives at most max_points. */
	uint64_t step_ns;
	size_t max_points;
	/* Windows that were left out, since the step needs events and they have none. */
	size_t untimed;
};

static void survey_release_cleanup(struct survey *survey)
{
	timeline_release_cleanup(&survey->timeline);
}

static int start_timeline(struct survey *survey, struct problem *problem)
{
	uint64_t step_ns = survey->step_ns ? survey->step_ns : timeline_choose_step(survey->period, survey->max_points);

	int err = timeline_start(&survey->timeline, survey->period, step_ns);
	if (err == -E2BIG)
		return problem_set(problem, err, "that is more than %d steps; give a longer --step or a shorter period",
				   TIMELINE_MAX_POINTS);
	return err;
}

static int widen_period(UNUSED const struct store *store, UNUSED uint64_t stem, const struct metadata *metadata,
			void *context, UNUSED struct problem *problem)
{
	struct survey *survey = context;
	struct description window = metadata_describe(metadata, survey->kind);

	description_clip(&window, survey->filter.since_ns, survey->filter.until_ns);
	survey->period.start_ns = MIN(survey->period.start_ns, window.start_ns);
	survey->period.end_ns = MAX(survey->period.end_ns, window.end_ns);
	return 0;
}

/* A window is cut a few milliseconds late, and reading a day of them to place that sliver would be a waste. */
static bool total_suffices(const struct survey *survey, const struct description *window)
{
	const struct profile_filter *filter = &survey->filter;
	uint64_t slack_ns = window->duration_ns / 1000, step_ns = survey->timeline.step_ns;

	return !profile_filter_narrows(filter) && filter->since_ns <= window->start_ns &&
	       (!filter->until_ns || filter->until_ns >= window->end_ns) &&
	       (window->is_thinned ||
		(window->start_ns + slack_ns) / step_ns == (window->end_ns - 1 - slack_ns) / step_ns);
}

static bool needs_events(const struct survey *survey)
{
	return survey->step_ns % NS_PER_SECOND;
}

static int add_timed_window(const struct store *store, uint64_t stem, const struct metadata *metadata,
			    struct survey *survey, struct problem *problem)
{
	struct profile_filter whole = survey->filter;
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(events_free) struct events *events = NULL;

	/* Samples find their events by their frames, so those must stay as they are. */
	whole.since_ns = whole.until_ns = whole.hidden = 0;
	whole.detail = DETAIL_ALL;
	whole.hide_frames = NULL;
	whole.rename = NULL;
	int err = store_read_events_of(store, stem, survey->kind, &events)
			  ?: store_read_profile(store, stem, metadata, survey->kind, &whole, &profile, problem)
			  ?: timeline_add_timed(&survey->timeline, profile, events,
						(struct period){ survey->filter.since_ns, survey->filter.until_ns }, problem);
	survey->untimed += err == -ENODATA;
	return err == -ENODATA ? 0 : err;
}

static int add_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
		      struct problem *problem)
{
	struct survey *survey = context;
	struct description window = metadata_describe(metadata, survey->kind);
	CLEANUP(profile_free) struct profile *profile = NULL;

	if (needs_events(survey))
		return add_timed_window(store, stem, metadata, survey, problem);
	if (total_suffices(survey, &window))
		return timeline_add_total(&survey->timeline, &window, metadata->kinds[survey->kind].total, problem);
	int err = store_read_profile(store, stem, metadata, survey->kind, &survey->filter, &profile, problem);
	return err ? err : timeline_add(&survey->timeline, profile, problem);
}

static int survey_directories(struct survey *survey, const struct invocation *invocation, struct problem *problem)
{
	CLEANUP(store_free) struct store *store = NULL;
	uint64_t since_ns = survey->filter.since_ns, until_ns = survey->filter.until_ns;

	/* The page says how many of the chosen stacks are whole and named. */
	survey->filter.detail = DETAIL_NAMES;
	survey->period.start_ns = UINT64_MAX;
	int err = store_open_all(invocation->arguments.items, invocation->arguments.count, &store, problem);
	if (!err && !survey->kind)
		survey->kind = store_default_kind(store, since_ns, until_ns);
	if (!err)
		err = store_visit(store, survey->kind, since_ns, until_ns, widen_period, survey, problem);
	if (!err)
		err = start_timeline(survey, problem);
	return err ? err : store_visit(store, survey->kind, since_ns, until_ns, add_window, survey, problem);
}

/* One at a time, since a sum no longer knows the gaps between its parts. Errors of input have been logged. */
static int survey_files(struct survey *survey, const struct invocation *invocation, struct problem *problem)
{
	size_t count = invocation->arguments.count;
	CLEANUP(free) struct profile **profiles = calloc(count, sizeof(struct profile *));
	int err = 0;

	if (!profiles)
		return -ENOMEM;
	survey->period.start_ns = UINT64_MAX;
	for (size_t i = 0; i < count && !err; i++) {
		const char *const *path = &invocation->arguments.items[i];
		if (input_is_directory(*path))
			err = problem_set(problem, -EINVAL, "timeline takes directories or files, but not both");
		else
			err = input_load(invocation->selection, path, 1, INPUT_MAY_BE_EMPTY, &profiles[i]);
		if (err)
			break;
		const struct description *description = profile_description(profiles[i]);
		if (!description->start_ns ||
		    (description->end_ns <= description->start_ns && profile_total(profiles[i])))
			err = problem_set(problem, -EINVAL, "%s: has no times; give the directory that ebprofd wrote",
					  *path);
		survey->period.start_ns = MIN(survey->period.start_ns, description->start_ns);
		survey->period.end_ns = MAX(survey->period.end_ns, description->end_ns);
	}
	if (!err)
		err = start_timeline(survey, problem);
	for (size_t i = 0; i < count; i++) {
		if (!err)
			err = timeline_add(&survey->timeline, profiles[i], problem);
		profile_free(profiles[i]);
	}
	return err;
}

static int build_timeline(struct survey *survey, const struct invocation *invocation)
{
	const char *first = invocation->arguments.items[0];
	struct problem problem = { "" };
	bool has_files = false;
	int err = 0;

	ARRAY_FOREACH(path, invocation->arguments)
		has_files |= !input_is_directory(*path);
	if (has_files && needs_events(survey))
		err = problem_set(
			&problem, -EINVAL,
			"a file is timed only by the second, so --step must be whole seconds; give the directory");
	else if (has_files)
		err = survey_files(survey, invocation, &problem);
	else
		err = input_check_labels(invocation->selection, first)
			      ?: survey_directories(survey, invocation, &problem);
	if (!err)
		err = timeline_finish(&survey->timeline);
	if (!err && survey->untimed && survey->timeline.points.count)
		log_warning("%zu window%s too few events for this step, and %s shown as not recorded", survey->untimed,
			    survey->untimed == 1 ? " has" : "s have", survey->untimed == 1 ? "is" : "are");
	else if (!err && survey->untimed)
		err = problem_set(&problem, -ENODATA,
				  "the %s profile has no events in that time, so --step must be whole seconds",
				  kind_info(survey->kind)->name);
	if (!err && !survey->timeline.points.count)
		err = problem_set(&problem, -ENODATA, "nothing was recorded between --since and --until");
	if (err == -ENOMEM || (err && problem.text[0]))
		log_error("%s", err == -ENOMEM ? "out of memory" : problem.text);
	return err;
}

static int run_timeline(const struct invocation *invocation)
{
	bool page = output_is(invocation, ".html");
	CLEANUP(output_release) struct output output = { 0 };
	CLEANUP(survey_release)
	struct survey survey = {
		.kind = invocation->selection->kind,
		.filter = invocation->selection->filter,
		.max_points = page ? MAX_PAGE_POINTS : MAX_TEXT_POINTS,
	};

	if (!page && !output_is_text(invocation))
		return output_refuse_suffix(invocation, ".html or .txt");
	if (invocation_duration(invocation, "step", &survey.step_ns))
		return STATUS_WRONG_CALL;
	if (invocation_value(invocation, "step") && (!survey.step_ns || survey.step_ns % NS_PER_MS)) {
		log_error("--step must be whole seconds or milliseconds");
		return STATUS_WRONG_CALL;
	}
	if (build_timeline(&survey, invocation) || output_open(&output, invocation))
		return STATUS_FAILED;

	if (page) {
		CLEANUP(free) char *command = picture_flame_command(invocation);
		struct flame_options picture = { 0 };
		picture_note_filters(invocation, &picture);
		int err = command ? timeline_page_write(&survey.timeline, picture.filters, command, output.stream)
				  : -ENOMEM;
		return output_finish(&output, err);
	}
	timeline_write_text(&survey.timeline, output.stream);
	return output_finish(&output, 0);
}

static const struct command_option options[] = {
	{ "step", 0, "TIME", "the time in each bar, from 1ms; by default from 1s up, to fit the period" },
	{ "output", 'o', "FILE", "write F.html or F.txt" },
	{ 0 },
};

const struct command timeline_command = {
	.name = "timeline",
	.usage = "DIR... [-o F.html]",
	.summary = "weight over time, with spikes marked",
	.examples = "  ebprof timeline profiles --since 1h\n"
		    "  ebprof timeline profiles --kind offcpu --where state=runnable --step 1s -o waits.html\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_timeline,
};
