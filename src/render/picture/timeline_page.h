/* A timeline as a page that needs nothing else. */
#pragma once

#include <jansson.h>

#include "analysis/timeline_series.h"

/* All but the timeline may be NULL. */
struct timeline_page {
	const struct timeline *timeline;
	/* Stacks the bars. */
	const struct timeline_series *series;
	/* How its samples were chosen, and what could not be read. */
	const char *filters;
	const char *left_out;
	/* What draws a range of it, less --since, --until and -o. */
	const char *command;
	/* See TimelineData in web/types.js. */
	json_t *kinds;
};

/* Both flush the stream. The second writes only the data that a page would hold. */
int timeline_page_write(const struct timeline *timeline, const char *filters, const char *command, FILE *stream);
int timeline_page_write_data(const struct timeline_page *page, FILE *stream);
