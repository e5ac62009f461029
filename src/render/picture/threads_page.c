#include "render/picture/threads_page.h"

#include <string.h>

#include "base/clock.h"
#include "render/picture/caption.h"
#include "render/picture/cause.h"
#include "render/picture/threads_data.h"
#include "web/assets.h"

/* What the windows have in common. */
struct survey {
	struct period period;
	size_t without_events;
	unsigned contents;
	uint64_t step_ns;
	uint64_t threshold_ns;
};

static struct survey survey_coverage(const struct events *events, const struct profile_filter *filter)
{
	struct survey survey = { .period.start_ns = UINT64_MAX };

	ARRAY_FOREACH(coverage, events->coverage) {
		survey.period.start_ns = MIN(survey.period.start_ns, coverage->start_ns);
		survey.period.end_ns = MAX(survey.period.end_ns, coverage->end_ns);
		survey.without_events += !coverage->contents;
		survey.contents |= coverage->contents;
		survey.step_ns = MAX(survey.step_ns, coverage->step_ns);
		survey.threshold_ns = MAX(survey.threshold_ns, coverage->threshold_ns);
	}
	survey.period.end_ns = MIN(survey.period.end_ns, filter->until_ns ?: UINT64_MAX);
	survey.period.start_ns = MIN(MAX(survey.period.start_ns, filter->since_ns), survey.period.end_ns);
	return survey;
}

/* Whether each thread has either all of its events or none. */
static bool keeps_threads_whole(const struct profile_filter *filter)
{
	for (size_t i = 0; i < filter->where_count; i++) {
		enum label_id label = label_find(filter->where[i].key);
		if (label == LABEL_STATE || label == LABEL_ACTIVITY || label == LABEL_EVIDENCE ||
		    label == LABEL_REASON || label == LABEL_OBJECT || label == LABEL_SOCKET)
			return false;
	}
	return !filter->focus && !filter->ignore && !filter->hide_idle;
}

static void describe(const struct events *events, const struct threads_options *options, const struct survey *survey,
		     struct caption *caption)
{
	uint64_t step_ns = MAX(survey->step_ns, options->step_ns);
	size_t threads = 0;

	ARRAY_FOREACH(thread, events->threads)
		threads += thread->count > 0;
	caption_init(caption, &(struct description){ .kind = KIND_WALL, .unit = UNIT_MICROSECONDS },
		     options->title ?: "Threads");
	caption_add_fact(caption, "Threads", false, "%s", description_format_count((double)threads).text);
	caption_add_fact(caption, "Period", false, "%s from %s",
			 units_duration(survey->period.end_ns - survey->period.start_ns).text,
			 description_format_time(survey->period.start_ns).text);
	if (intern_count(&events->hosts) == 1 && events->threads.count && events->threads.items[0].host[0])
		caption_add_fact(caption, "Host", false, "%s", events->threads.items[0].host);
	if (!(survey->contents & EVENTS_HAVE_WAITS))
		caption_add_fact(caption, "Waits", true, "not recorded; add --offcpu");
	else if (step_ns)
		caption_add_fact(caption, "Waits", options->step_ns, "exact from %s, shorter ones sampled",
				 units_duration(step_ns).text);
	if ((survey->contents & (EVENTS_HAVE_WAITS | EVENTS_HAVE_WAKERS)) == EVENTS_HAVE_WAITS)
		caption_add_fact(caption, "Wakers", false, "not recorded; add --wakers");
	if (options->filters[0])
		caption_add_fact(caption, "Filter", false, "%s", options->filters);
	if (survey->threshold_ns)
		caption_add_fact(caption, "Under the amber line", true, "only stalls of %s or more were all kept",
				 units_duration(survey->threshold_ns).text);
	if (survey->contents & EVENTS_HAVE_LOSSES)
		caption_add_fact(caption, "Lost", true, "some stacks, so a wait of any length may be missing");
	if (survey->without_events)
		caption_add_fact(caption, "Without events", true, "%zu of %zu windows", survey->without_events,
				 events->coverage.count);
	if (options->left_out)
		caption_add_fact(caption, "Left out", true, "%s", options->left_out);
}

static json_int_t microseconds(uint64_t ns)
{
	return (json_int_t)(ns / NS_PER_US);
}

static json_t *coverage_json(const struct events *events)
{
	json_t *list = json_array();

	ARRAY_FOREACH(part, events->coverage) {
		if (part->contents &&
		    json_array_append_new(list, json_pack("{sI sI sb sI}", "start", microseconds(part->start_ns), "end",
							  microseconds(part->end_ns), "waits",
							  event_coverage_has_all_waits(part), "threshold",
							  microseconds(part->threshold_ns)))) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

int threads_page_write(const struct events *events, const struct threads_options *options, FILE *stream)
{
	struct survey survey = survey_coverage(events, options->filter);
	struct markup_json json = { .stream = stream };
	struct caption caption;

	describe(events, options, &survey, &caption);
	CLEANUP(json_decref) json_t *head = caption_to_json(&caption);
	if (!head || palette_describe(head) ||
	    json_object_update_new(head,
				   json_pack("{sI sI sb sb so so}", "start", microseconds(survey.period.start_ns),
					     "end", microseconds(survey.period.end_ns - 1) + 1, "isWhole",
					     keeps_threads_whole(options->filter), "isSampled", options->step_ns > 0,
					     "coverage", coverage_json(events), "causes", cause_describe_all())))
		return -ENOMEM;

	if (!options->data_only)
		markup_begin_page(stream, caption.title);
	fputc('{', stream);
	int err =
		markup_json_write_members(&json, head) ?: threads_write_members(events, survey.period.start_ns, &json);
	fputc('}', stream);
	if (!options->data_only)
		markup_end_page(stream, assets_threads_script);
	return err ?: markup_finish(stream);
}
