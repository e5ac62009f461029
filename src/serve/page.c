/* The page, and what it asks in order to offer its choices. */
#include <string.h>

#include "render/picture/markup.h"
#include "render/picture/timeline_page.h"
#include "serve/routes.h"

#define TIMELINE_POINTS 900
/* Labels are offered from this many windows spread over the range; any other can be typed. */
#define LABEL_WINDOWS 6
#define MAX_LABELS_OFFERED 2000
/* How far back to look for a window that can be read. */
#define SUMMARY_SPAN_NS (3600 * NS_PER_SECOND)

static const unsigned char page_script[] = {
#include "assets/serve-page.js.inc"
	0
};

struct charting {
	struct request *request;
	const struct query *query;
	struct timeline *timeline;
};

int serve_page(struct request *request)
{
	markup_begin_page(request->body, "ebprof");
	markup_end_page(request->body, page_script);
	return 0;
}

/* It takes over the value, which may be NULL. */
static int write_json(struct request *request, json_t *value)
{
	int failed = json_dumpf(value, request->body, JSON_COMPACT);
	json_decref(value);
	return failed ? -ENOMEM : 0;
}

static int note_window(UNUSED const struct store *store, UNUSED uint64_t stem, const struct metadata *metadata,
		       void *context, UNUSED struct problem *problem)
{
	struct description *by_kind = context;

	for (enum kind kind = KIND_UNKNOWN; kind < KIND_COUNT; kind++)
		if (kind == KIND_UNKNOWN || metadata->kinds[kind].is_on)
			by_kind[kind] = metadata_describe(metadata, kind);
	return 0;
}

int serve_summary(struct request *request)
{
	struct description by_kind[KIND_COUNT] = { 0 };
	uint64_t latest = 0;

	store_find_latest(request->store, &latest, NULL);
	int err = store_visit(request->store, KIND_UNKNOWN, latest - MIN(latest, SUMMARY_SPAN_NS), 0, note_window,
			      by_kind, &request->problem);
	if (err)
		return err;

	json_t *kinds = json_array();
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		const struct kind_info *info = kind_info(kind);
		if (by_kind[kind].end_ns &&
		    json_array_append_new(kinds, json_pack("{s:s,s:s}", "name", info->name, "title", info->title)))
			json_decref(TAKE(kinds));
	}
	uint64_t end_ms =
		(by_kind[KIND_UNKNOWN].end_ns + NS_PER_SECOND - 1) / NS_PER_SECOND * (NS_PER_SECOND / NS_PER_MS);
	return write_json(request, json_pack("{s:s,s:I,s:o}", "host", by_kind[KIND_UNKNOWN].host, "end",
					     (json_int_t)end_ms, "kinds", kinds));
}

static int chart_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
			struct problem *problem)
{
	const struct charting *charting = context;
	const struct query *query = charting->query;
	struct description window = metadata_describe(metadata, query->kind);
	CLEANUP(profile_free) struct profile *profile = NULL;
	int err;

	/* A window no longer than a bar needs only its total, which keeps a week's timeline quick. */
	if (!query->filter.where_count &&
	    window.end_ns - window.start_ns <= charting->timeline->step_ns + NS_PER_SECOND / 2 &&
	    window.start_ns >= query->filter.since_ns && window.end_ns <= query->filter.until_ns) {
		err = timeline_add_total(charting->timeline, &window, metadata->kinds[query->kind].total, problem);
	} else {
		err = store_read_profile(store, stem, metadata, query->kind, &query->filter, &profile, problem);
		if (!err)
			err = timeline_add(charting->timeline, profile, problem);
	}
	return err ? err : request_check_budget(charting->request, NULL, problem);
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

int serve_timeline(struct request *request)
{
	CLEANUP(timeline_release) struct timeline timeline = { 0 };
	struct query query;

	int err = request_read_query(request, &query);
	if (!err)
		err = request_take_turn(request);
	if (!err)
		err = narrow_to_windows(request, &query.filter);
	if (err)
		return err;

	struct period period = { MIN(query.filter.since_ns, query.filter.until_ns), query.filter.until_ns };
	err = timeline_start(&timeline, period, timeline_choose_step(period, TIMELINE_POINTS));
	if (!err)
		err = store_visit(request->store, query.kind, period.start_ns, period.end_ns, chart_window,
				  &(struct charting){ request, &query, &timeline }, &request->problem);
	if (!err)
		err = timeline_finish(&timeline);
	return err ? err : timeline_page_write_data(&timeline, "", request->body);
}

static bool is_offered(const char *key)
{
	return strcmp(key, "tid") != 0;
}

/* The keys of `found` are the labels, as LABEL=VALUE. */
static int collect_labels(const struct profile *profile, json_t *found)
{
	for (uint32_t set = 0; set < profile_label_set_count(profile); set++) {
		struct label labels[PROFILE_MAX_LABELS];
		size_t count = profile_labels(profile, set, labels);

		for (size_t i = 0; i < count && json_object_size(found) < MAX_LABELS_OFFERED; i++) {
			CLEANUP(json_decref) json_t *text = json_sprintf("%s=%s", labels[i].key, labels[i].value);
			if (is_offered(labels[i].key) &&
			    json_object_set_new(found, json_string_value(text), json_true()))
				return -ENOMEM;
		}
	}
	return 0;
}

/* A window that cannot be read only leaves its labels out of the offer. */
static int collect_window_labels(struct request *request, enum kind kind, uint64_t stem, json_t *found)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	CLEANUP(profile_free) struct profile *profile = NULL;

	if (store_read_metadata(request->store, stem, &metadata, NULL) ||
	    store_read_profile(request->store, stem, metadata, kind,
			       &(struct profile_filter){ .wants_activity = kind != KIND_CPU }, &profile, NULL))
		return 0;
	int err = collect_labels(profile, found);
	return err ? err : request_check_budget(request, NULL, &request->problem);
}

int serve_labels(struct request *request)
{
	CLEANUP(json_decref) json_t *found = json_object();
	store_stems stems = { 0 };
	struct query query;

	int err = found ? request_read_query(request, &query) : -ENOMEM;
	if (!err)
		err = request_take_turn(request);
	if (!err)
		err = store_list(request->store, query.filter.since_ns, query.filter.until_ns, &stems,
				 &request->problem);

	size_t count = MIN(stems.count, LABEL_WINDOWS);
	for (size_t i = 0; !err && i < count; i++)
		err = collect_window_labels(request, query.kind, stems.items[stems.count - 1 - i * stems.count / count],
					    found);
	free(stems.items);
	return err ? err : write_json(request, TAKE(found));
}
