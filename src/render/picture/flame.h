/* Flame graphs as files that need nothing else. Safe from any thread. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

#define FLAME_DEFAULT_WIDTH 1200
#define FLAME_MIN_WIDTH 600
#define FLAME_MAX_WIDTH 16000
#define FLAME_MAX_MIN_FRAME_WIDTH 100

enum flame_format {
	FLAME_SVG,
	FLAME_HTML,
	/* Only the data that the HTML would hold; see web/types.js. */
	FLAME_JSON,
};

/* A zeroed one gives the usual SVG. */
struct flame_options {
	enum flame_format format;
	const char *title;
	/* What the profile was narrowed by; see flame_note_filter(). */
	char filters[DESCRIPTION_TEXT_SIZE];
	/* The root is at the top. */
	bool icicle;
	/* Stacks are merged from the leaf. */
	bool reverse;
	/* Keeps the colours of the sorts of code, where frames would be coloured by the reason of their time. */
	bool by_code;
	/* What could not be read, and is missing from the picture; or NULL. */
	const char *left_out;
	/* The rest are for SVG. Widths are in pixels. */
	uint32_t width;
	uint32_t min_frame_width;
	bool no_script;
};

/* Makes the picture say that it shows only a part, as in "where pod=front". */
void flame_note_filter(struct flame_options *options, const char *name, const char *value);

/* The profile must be flat, but may keep its verdicts. Both flush the stream and leave it open. */
int flame_write(const struct profile *profile, const struct flame_options *options, FILE *stream);
int flame_write_diff(const struct diff *diff, const struct flame_options *options, FILE *stream);
