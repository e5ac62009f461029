/* The page itself, and what it asks in order to offer its choices. */
#include <string.h>

#include "render/picture/cause.h"
#include "render/picture/markup.h"
#include "serve/answers.h"
#include "serve/routes.h"
#include "store/control.h"

#define MAX_LABELS_OFFERED 2000
/* Any label can be typed, so the offer ends with what was found in this time. */
#define LABEL_SEARCH_NS (3 * NS_PER_SECOND)
/* How far back to look for a window that can be read, if the latest cannot. */
#define SUMMARY_SPAN_NS (3600 * NS_PER_SECOND)

static const unsigned char page_script[] = {
#include "assets/serve-page.js.inc"
	0
};

struct latest {
	struct description window;
	bool kinds[KIND_COUNT];
};

struct label_search {
	struct request *request;
	enum kind kind;
	/* Its keys are the labels, as LABEL=VALUE. */
	json_t *found;
};

int serve_page(struct request *request)
{
	markup_begin_page(request->body, "ebprof");
	markup_end_page(request->body, page_script);
	return 0;
}

static int note_window(UNUSED const struct store *store, UNUSED uint64_t stem, const struct metadata *metadata,
		       void *context, UNUSED struct problem *problem)
{
	struct latest *latest = context;

	answer_note_kinds(metadata, latest->kinds);
	if (metadata->end_ns > latest->window.end_ns)
		latest->window = metadata_describe(metadata, KIND_UNKNOWN);
	return 0;
}

/* Windows with a date in the future count only if there are no others. */
static int find_latest(struct request *request, struct latest *latest)
{
	uint64_t stem = 0, now_ns = clock_wall_ns();

	int err = store_find_latest(request->store, &stem, &request->problem);
	if (err)
		return err == -ENOENT ? 0 : err;

	const struct period tries[] = { { MIN(stem, now_ns), now_ns },
					{ MIN(stem, now_ns) - MIN(MIN(stem, now_ns), SUMMARY_SPAN_NS), now_ns },
					{ stem - MIN(stem, SUMMARY_SPAN_NS), 0 } };
	err = -ENODATA;
	for (size_t i = 0; err == -ENODATA && i < LENGTH(tries); i++)
		err = store_visit(request->store, KIND_UNKNOWN, tries[i].start_ns, tries[i].end_ns, note_window, latest,
				  &request->problem);
	return err;
}

static json_t *label_names_json(void)
{
	json_t *names = json_array();

	for (enum label_id label = 0; label < LABEL_COUNT; label++)
		if (json_array_append_new(names, json_string(label_names[label])))
			json_decref(TAKE(names));
	return names;
}

static bool has_daemon(const struct store *store)
{
	for (size_t i = 0; i < store_directory_count(store); i++)
		if (control_has_daemon(store_directory(store, i)))
			return true;
	return false;
}

int serve_summary(struct request *request)
{
	struct latest latest = { 0 };

	int err = find_latest(request, &latest);
	if (err)
		return err;

	/* Samples are timed to the second. */
	uint64_t end_ms = (latest.window.end_ns + NS_PER_SECOND - 1) / NS_PER_SECOND * (NS_PER_SECOND / NS_PER_MS);
	return answer_json(request,
			   json_pack("{ss sI sI sI sI sb so so so}", "host", latest.window.host, "directories",
				     (json_int_t)store_directory_count(request->store), "end", (json_int_t)end_ms,
				     "now", (json_int_t)(clock_wall_ns() / NS_PER_MS), "windowLength",
				     (json_int_t)(latest.window.duration_ns / NS_PER_MS), "hasDaemon",
				     has_daemon(request->store), "kinds", answer_kinds(latest.kinds), "labels",
				     label_names_json(), "causes", cause_describe_all()));
}

static int collect_labels(const struct profile *profile, json_t *found)
{
	for (uint32_t set = 0; set < profile_label_set_count(profile); set++) {
		struct label labels[PROFILE_MAX_LABELS];
		size_t count = profile_labels(profile, set, labels);

		for (size_t i = 0; i < count && json_object_size(found) < MAX_LABELS_OFFERED; i++) {
			enum label_id label = label_find(labels[i].key);
			/* There are so many of these that they would crowd out the others. */
			if (label == LABEL_TID || label == LABEL_PID)
				continue;
			CLEANUP(json_decref) json_t *text = json_sprintf("%s=%s", labels[i].key, labels[i].value);
			if (json_object_set_new(found, json_string_value(text), json_true()))
				return -ENOMEM;
		}
	}
	return 0;
}

static int search_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
			 struct problem *problem)
{
	struct label_search *search = context;
	CLEANUP(profile_free) struct profile *profile = NULL;

	return store_read_profile(store, stem, metadata, search->kind, NULL, &profile, problem)
		       ?: collect_labels(profile, search->found)
		       ?: request_check_budget(search->request, NULL, problem);
}

/* From the end of the range backwards, so that the latest labels are found in any case. */
int serve_labels(struct request *request)
{
	CLEANUP(json_decref) json_t *found = json_object();
	store_stems stems = { 0 };
	struct query query;

	int err = found ? request_read_query(request, &query) : -ENOMEM;
	if (!err)
		err = request_take_turn(request)
			      ?: store_list(request->store, query.filter.since_ns, query.filter.until_ns, &stems,
					    &request->problem);

	uint64_t deadline_ns = clock_monotonic_ns() + LABEL_SEARCH_NS;
	for (size_t i = stems.count; !err && i-- && clock_monotonic_ns() < deadline_ns;) {
		CLEANUP(metadata_free) struct metadata *metadata = NULL;

		err = store_read_metadata(request->store, stems.items[i], &metadata, NULL)
			      ?: search_window(request->store, stems.items[i], metadata,
					       &(struct label_search){ request, query.kind, found }, &request->problem);
		/* A window that cannot be read only leaves its labels out of the offer. */
		err = err == -ENOENT || err == -ENODATA || err == -EBADMSG ? 0 : err;
	}
	free(stems.items);
	return err ?: answer_json(request, TAKE(found));
}
