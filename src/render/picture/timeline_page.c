#include "render/picture/timeline_page.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "render/picture/caption.h"
#include "render/picture/cause.h"
#include "render/picture/markup.h"
#include "web/assets.h"

/* Of a layer's share of a bar. */
#define SHARE_DIGITS 3

static void describe(const struct timeline_page *page, struct caption *caption)
{
	const struct timeline *timeline = page->timeline;
	char title[CAPTION_TEXT_SIZE];
	bool is_level = timeline->description.is_level;
	double total = 0;

	ARRAY_FOREACH(point, timeline->points)
		total = point->weight + (is_level ? 0 : total);
	snprintf(title, sizeof(title), "%s%s", description_title(&timeline->description),
		 is_level ? "" : " per second");
	caption_init(caption, &timeline->description, title);
	caption_add_fact(caption, is_level ? "Last" : "Total", false, "%s", caption_format_weight(caption, total).text);
	caption_add_fact(caption, "Median", false, "%s%s", caption_format_weight(caption, timeline->usual_rate).text,
			 is_level ? "" : "/s");
	caption_add_fact(caption, "Each bar", false, "%s", units_duration(timeline->step_ns).text);
	caption_add_origin(caption, NULL, &timeline->description);
	if (page->filters && page->filters[0])
		caption_add_fact(caption, "Filter", false, "%s", page->filters);
	if (page->left_out)
		caption_add_fact(caption, "Left out", true, "%s", page->left_out);
}

/* The colour of a reason or an activity is the same everywhere. */
static enum cause cause_of_layer(const struct timeline_series *series, const struct timeline_layer *layer)
{
	enum label_id label = label_find(series->key);

	if (label == LABEL_ACTIVITY)
		return activity_find(layer->name) == ACTIVITY_STALLED
			       ? (enum cause)REASON_LOCK
			       : cause_of(activity_find(layer->name), REASON_NONE);
	return label == LABEL_REASON ? cause_of(ACTIVITY_NONE, reason_find(layer->name)) : CAUSE_UNKNOWN;
}

static void write_layer(const struct timeline_page *page, const struct timeline_layer *layer, struct markup_json *json)
{
	FILE *stream = json->stream;

	fprintf(stream, "{\"cause\":%d,\"label\":\"", cause_of_layer(page->series, layer));
	markup_json_write_characters(json, layer->name ?: "the rest");
	fputs("\",\"where\":[", stream);
	for (size_t i = 0; i < layer->label_count; i++) {
		fputs(i ? ",\"" : "\"", stream);
		markup_json_write_characters(json, layer->labels[i].key);
		fputc('=', stream);
		markup_json_write_characters(json, layer->labels[i].value);
		fputc('"', stream);
	}
	fputs("],\"shares\":[", stream);
	ARRAY_FOREACH(point, page->timeline->points)
		fprintf(stream, "%s%.*g", point == page->timeline->points.items ? "" : ",", SHARE_DIGITS,
			timeline_series_share(page->series, layer, point->start_ns));
	fputs("]}", stream);
}

/* The rest comes last, if there is any. */
static void write_series(const struct timeline_page *page, struct markup_json *json)
{
	size_t count = page->series->all.count;

	fputs(",\n\"series\":[", json->stream);
	for (size_t i = 1; i < count + (page->series->all.items[0].total > 0); i++) {
		fputs(i > 1 ? "," : "", json->stream);
		write_layer(page, &page->series->all.items[i % count], json);
	}
	fputc(']', json->stream);
}

/* A bar ends where the chosen period does, so that the range which it offers to draw holds just what it shows. */
static void write_points(const struct timeline *timeline, FILE *stream)
{
	const struct description *period = &timeline->description;

	fputs(",\n\"points\":[", stream);
	ARRAY_FOREACH(point, timeline->points)
		fprintf(stream,
			"%s{\"start\":%" PRIu64 ",\"end\":%" PRIu64 ",\"covered\":%.9g,\"weight\":%.15g,\"spike\":%s}",
			point == timeline->points.items ? "" : ",", MAX(point->start_ns, period->start_ns) / NS_PER_MS,
			(MIN(point->end_ns, period->end_ns) + NS_PER_MS - 1) / NS_PER_MS,
			(double)point->covered_ns / NS_PER_MS, point->weight, point->spike ? "true" : "false");
	fputc(']', stream);
}

static int write_data(const struct timeline_page *page, const struct caption *caption, FILE *stream)
{
	CLEANUP(json_decref) json_t *head = caption_to_json(caption);
	struct markup_json json = { .stream = stream };

	if (json_object_update_new(head, json_pack("{sb sO* so}", "level", page->timeline->description.is_level,
						   "kinds", page->kinds, "causes", cause_describe_all())))
		return -ENOMEM;
	fputc('{', stream);
	if (markup_json_write_members(&json, head))
		return -ENOMEM;
	fputs(",\n\"command\":\"", stream);
	markup_json_write_characters(&json, page->command ?: "");
	fputc('"', stream);
	write_points(page->timeline, stream);
	if (page->series)
		write_series(page, &json);
	fputc('}', stream);
	return 0;
}

int timeline_page_write_data(const struct timeline_page *page, FILE *stream)
{
	struct caption caption;

	describe(page, &caption);
	return write_data(page, &caption, stream) ?: markup_finish(stream);
}

int timeline_page_write(const struct timeline *timeline, const char *filters, const char *command, FILE *stream)
{
	const struct timeline_page *page = &(struct timeline_page){ timeline, .filters = filters, .command = command };
	struct caption caption;

	describe(page, &caption);
	markup_begin_page(stream, caption.title);
	int err = write_data(page, &caption, stream);
	markup_end_page(stream, assets_timeline_script);
	return err ?: markup_finish(stream);
}
