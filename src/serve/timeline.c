/* The page's timeline, plain or stacked. */
#include "analysis/activity/selected.h"
#include "render/picture/timeline_page.h"
#include "serve/answers.h"
#include "serve/routes.h"

#define TIMELINE_POINTS 900
/* As many as the page has colours for. */
#define TIMELINE_LAYERS 8

struct charting {
	struct request *request;
	struct query query;
	struct timeline timeline;
	/* Has a key only if the timeline is stacked. */
	struct timeline_series series;
	bool kinds[KIND_COUNT];
};

static void charting_release_cleanup(struct charting *charting)
{
	timeline_release_cleanup(&charting->timeline);
	timeline_series_release_cleanup(&charting->series);
}

/* A window needs only its total if it is no longer than a bar, or has given up its seconds. That keeps a week quick. */
static bool total_suffices(const struct charting *charting, const struct description *window)
{
	const struct profile_filter *filter = &charting->query.filter;

	return !charting->series.key && !profile_filter_needs_labels(filter) && !filter->hide_idle &&
	       (window->is_thinned ||
		window->end_ns - window->start_ns <= charting->timeline.step_ns + NS_PER_SECOND / 2) &&
	       window->start_ns >= filter->since_ns && window->end_ns <= filter->until_ns;
}

static int chart_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
			struct problem *problem)
{
	struct charting *charting = context;
	const struct query *query = &charting->query;
	struct description window = metadata_describe(metadata, query->kind);
	CLEANUP(profile_free) struct profile *profile = NULL;

	answer_note_kinds(metadata, charting->kinds);
	int err = metadata->kinds[query->kind].is_on ? profile_filter_accepts_host(&query->filter, &window) : 0;
	if (err <= 0)
		return err;
	if (total_suffices(charting, &window))
		err = timeline_add_total(&charting->timeline, &window, metadata->kinds[query->kind].total, problem);
	else
		err = store_read_profile(store, stem, metadata, query->kind, &query->filter, &profile, problem)
			      ?: timeline_add(&charting->timeline, profile, problem);
	if (!err && charting->series.key)
		err = timeline_series_add(&charting->series, profile);
	return err ?: request_check_budget(charting->request, NULL, problem);
}

/* The first window decides, so that a day's view of a young directory is not one bar. */
static int narrow_to_windows(struct request *request, struct profile_filter *filter)
{
	store_stems stems = { 0 };

	int err = store_list(request->store, filter->since_ns, filter->until_ns, &stems, &request->problem);
	if (!filter->until_ns)
		filter->until_ns = clock_wall_ns();
	if (stems.count)
		filter->since_ns = MAX(filter->since_ns, stems.items[0] - MIN(stems.items[0], NS_PER_SECOND));
	free(stems.items);
	return err;
}

static int chart(struct charting *charting, const char *stack_by)
{
	struct request *request = charting->request;
	struct profile_filter *filter = &charting->query.filter;
	struct period period = { MIN(filter->since_ns, filter->until_ns), filter->until_ns };

	filter->detail = DETAIL_NO_STACKS;
	filter->labels_host = false;
	int err = timeline_start(&charting->timeline, period, timeline_choose_step(period, TIMELINE_POINTS));
	if (!err && stack_by) {
		filter->wants_activity = activity_gives_label(stack_by);
		err = timeline_series_start(&charting->series, &charting->timeline, stack_by);
	}
	if (!err)
		err = store_visit(request->store, KIND_UNKNOWN, period.start_ns, period.end_ns, chart_window, charting,
				  &request->problem);
	if (!err && stack_by)
		timeline_series_keep(&charting->series, TIMELINE_LAYERS);
	return err ?: timeline_finish(&charting->timeline);
}

int serve_timeline(struct request *request)
{
	CLEANUP(charting_release) struct charting charting = { .request = request };
	const char *stack_by = request_argument(request, "stack_by");
	struct description_line left_out;

	int err = request_read_query(request, &charting.query)
			  ?: request_take_turn(request)
			  ?: narrow_to_windows(request, &charting.query.filter) ?: chart(&charting, stack_by);
	if (err)
		return err;

	CLEANUP(json_decref) json_t *kinds = answer_kinds(charting.kinds);
	struct timeline_page page = { .timeline = &charting.timeline,
				      .series = stack_by ? &charting.series : NULL,
				      .kinds = kinds,
				      .left_out = answer_left_out(request, &left_out) };
	return kinds ? timeline_page_write_data(&page, request->body) : -ENOMEM;
}
