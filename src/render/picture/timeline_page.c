#include "render/picture/timeline_page.h"

#include <inttypes.h>

#include "base/clock.h"
#include "render/picture/caption.h"
#include "render/picture/markup.h"
#include "web/assets.h"

static void describe(const struct timeline *timeline, struct caption *caption)
{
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
}

static int write_data(const struct timeline *timeline, const struct caption *caption, const char *command, FILE *stream)
{
	CLEANUP(json_decref) json_t *head = caption_to_json(caption);
	struct markup_json json = { .stream = stream };

	fputc('{', stream);
	if (!head || markup_json_write_members(&json, head))
		return -ENOMEM;
	if (timeline->description.is_level)
		fputs(",\n\"level\":true", stream);
	fputs(",\n\"command\":\"", stream);
	markup_json_write_characters(&json, command);

	fputs("\",\n\"points\":[", stream);
	ARRAY_FOREACH(point, timeline->points)
		fprintf(stream,
			"%s{\"start\":%" PRIu64 ",\"end\":%" PRIu64 ",\"covered\":%.9g,\"weight\":%.15g,\"spike\":%s}",
			point == timeline->points.items ? "" : ",", point->start_ns / NS_PER_MS,
			point->end_ns / NS_PER_MS, (double)point->covered_ns / NS_PER_MS, point->weight,
			point->spike ? "true" : "false");
	fputs("]}", stream);
	return 0;
}

int timeline_page_write_data(const struct timeline *timeline, const char *command, FILE *stream)
{
	struct caption caption;

	describe(timeline, &caption);
	int err = write_data(timeline, &caption, command, stream);
	return err ? err : markup_finish(stream);
}

int timeline_page_write(const struct timeline *timeline, const char *filters, const char *command, FILE *stream)
{
	struct caption caption;

	describe(timeline, &caption);
	if (filters[0])
		caption_add_fact(&caption, "Filter", false, "%s", filters);
	markup_begin_page(stream, caption.title);
	int err = write_data(timeline, &caption, command, stream);
	markup_end_page(stream, assets_timeline_script);
	return err ? err : markup_finish(stream);
}
