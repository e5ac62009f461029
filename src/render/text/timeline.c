#include <math.h>
#include <string.h>

#include "analysis/timeline.h"
#include "base/clock.h"
#include "render/events/words.h"
#include "render/text/sheet.h"

#define BAR_WIDTH 48
#define MAX_SPIKES_LISTED 10

static bool shows_milliseconds(const struct timeline *timeline)
{
	return timeline->step_ns % NS_PER_SECOND;
}

static struct quantity format_time(const struct timeline *timeline, uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
	struct quantity text = event_moment(time_ns);
	struct tm fields;

	if (!shows_milliseconds(timeline) && !(time_ns % NS_PER_SECOND) && gmtime_r(&seconds, &fields))
		strftime(text.text, sizeof(text.text), "%Y-%m-%dT%H:%M:%SZ", &fields);
	return text;
}

/* A sliver of a step can hold one sample, and so any rate at all: it must not set the scale. */
static double highest_rate(const struct timeline *timeline)
{
	uint64_t least_ns = MIN(timeline->step_ns, NS_PER_SECOND) / 2;
	double highest = 0;

	ARRAY_FOREACH(point, timeline->points)
		highest = MAX(highest, point->level_ns ? point->weight
						       : point->weight * (double)NS_PER_SECOND /
								 (double)MAX(point->covered_ns, least_ns));
	return highest;
}

/* Beside a sum stands its rate, and beside a level its change since the step before. */
static struct quantity second_column(const struct timeline *timeline, const struct timeline_point *point)
{
	if (!point->level_ns)
		return description_format_weight(&timeline->description, timeline_rate(point));
	if (point == timeline->points.items || !point[-1].level_ns || point->weight == point[-1].weight)
		return (struct quantity){ "" };

	double growth = point->weight - point[-1].weight;
	return sheet_cell("%c%s", growth < 0 ? '-' : '+',
			  description_format_weight(&timeline->description, fabs(growth)).text);
}

static void write_point(const struct timeline *timeline, const struct timeline_point *point, double highest,
			FILE *stream)
{
	const struct description *description = &timeline->description;
	double rate = timeline_rate(point);
	size_t length = rate > 0 ? (size_t)fmin(fmax(round(BAR_WIDTH * rate / highest), 1), BAR_WIDTH) : 0;
	char bar[BAR_WIDTH + 1] = "";

	memset(bar, '#', length);
	fprintf(stream, "%s  %10s  %10s  %s%s", format_time(timeline, point->start_ns).text,
		description_format_weight(description, point->weight).text, second_column(timeline, point).text, bar,
		point->spike ? " <- spike" : "");
	if (point->covered_ns < timeline->step_ns)
		fprintf(stream, " (%s recorded)", units_duration(point->covered_ns).text);
	fputc('\n', stream);
}

/* The end of the run of points from `first` that are all gaps, or all spikes. */
static size_t end_of_run(const struct timeline *timeline, size_t first)
{
	const struct timeline_point *points = timeline->points.items;
	size_t end = first + 1;

	while (end < timeline->points.count && !points[end].covered_ns == !points[first].covered_ns &&
	       points[end].spike == points[first].spike)
		end++;
	return end;
}

static void write_spikes(const struct timeline *timeline, FILE *stream)
{
	const struct timeline_point *points = timeline->points.items;
	size_t spikes = 0;

	for (size_t first = 0, end = 0; first < timeline->points.count; first = end) {
		end = end_of_run(timeline, first);
		if (!points[first].spike || ++spikes > MAX_SPIKES_LISTED)
			continue;
		if (spikes == 1)
			fputs("\nTo see what ran then, give flame or top:\n", stream);
		/* A step that the chosen period cuts holds only its part inside. */
		uint64_t last_ns = (timeline->description.end_ns + NS_PER_MS - 1) / NS_PER_MS * NS_PER_MS;
		fprintf(stream, "  --since %s --until %s\n",
			format_time(timeline, MAX(points[first].start_ns, timeline->description.start_ns)).text,
			format_time(timeline, MIN(points[end - 1].end_ns, last_ns)).text);
	}
	if (spikes > MAX_SPIKES_LISTED)
		fprintf(stream, "  and %zu more\n", spikes - MAX_SPIKES_LISTED);
}

void timeline_write_text(const struct timeline *timeline, FILE *stream)
{
	const struct description *description = &timeline->description;
	double highest = highest_rate(timeline);

	fprintf(stream, "%s in steps of %s; usually %s%s\n%s\n\n", description_title(description),
		units_duration(timeline->step_ns).text,
		description_format_weight(description, timeline->usual_rate).text,
		description->is_level ? "" : " a second", description_summary(description).text);
	fprintf(stream, "%-*s  %10s  %10s\n", (int)strlen(format_time(timeline, 0).text), "FROM",
		description->is_level ? "IN USE" : "WEIGHT", description->is_level ? "GROWTH" : "A SECOND");
	for (size_t i = 0; i < timeline->points.count;) {
		const struct timeline_point *point = &timeline->points.items[i];
		size_t end = point->covered_ns ? i + 1 : end_of_run(timeline, i);
		if (point->covered_ns)
			write_point(timeline, point, highest, stream);
		else
			fprintf(stream, "%s  not recorded for %s\n", format_time(timeline, point->start_ns).text,
				units_duration((end - i) * timeline->step_ns).text);
		i = end;
	}
	write_spikes(timeline, stream);
}
