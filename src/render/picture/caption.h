/* What a picture says about itself: its title, its unit, and the facts that it rests on. */
#pragma once

#include "base/json.h"
#include "profile/description.h"

#define CAPTION_MAX_FACTS 18
#define CAPTION_TEXT_SIZE 1024

enum measure {
	MEASURE_COUNT,
	MEASURE_SECONDS,
	MEASURE_BYTES,
	MEASURE_SHARE,
};

struct fact {
	const char *label;
	char value[CAPTION_TEXT_SIZE];
	bool warning;
};

struct caption {
	char title[CAPTION_TEXT_SIZE];
	enum measure measure;
	/* From a weight to the measure. */
	double factor;
	/* As " samples" or "/s". */
	char suffix[DESCRIPTION_TEXT_SIZE];
	/* What a raw weight counts, where that is worth telling beside the measure; else "". */
	const char *counted;
	struct fact facts[CAPTION_MAX_FACTS];
	size_t fact_count;
};

/* Sets the unit and leaves no facts. Without a title, the kind gives one. */
void caption_init(struct caption *caption, const struct description *description, const char *title);

void caption_add_fact(struct caption *caption, const char *label, bool warning, const char *format, ...) PRINTF(4);

/* Event, rate, period, host, target and stack quality. `before` is NULL except in a diff; what differs is then told
 * for both sides. */
void caption_add_origin(struct caption *caption, const struct description *before, const struct description *after);

struct caption_number {
	char text[2 * DESCRIPTION_TEXT_SIZE];
};

/* These three write numbers as web/format.js does. */
struct caption_number caption_format_weight(const struct caption *caption, double weight);
struct quantity caption_format_share(double part, double whole);
struct caption_number caption_format_change(double before, double after);

/* An object with "title", "facts" and "unit"; see web/types.js. NULL when out of memory. */
json_t *caption_to_json(const struct caption *caption);
