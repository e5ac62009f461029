/* The colours of frames. A name has the same colour in every picture. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

enum tone {
	TONE_USER,
	TONE_INLINED,
	TONE_JIT,
	TONE_KERNEL,
	TONE_WAITING,
	TONE_BLOCKED,
	TONE_RUNNABLE,
	TONE_UNNAMED,
	TONE_MISSING,
	TONE_GROUP,
	TONE_CROWD,
	TONE_MATCH,
	TONE_FASTER,
	TONE_SAME,
	TONE_SLOWER,
	TONE_COUNT,
};

#define PALETTE_SHADES 8

struct paint {
	uint8_t tone;
	uint8_t shade;
};

struct color {
	char text[sizeof("#rrggbb")];
};

struct paint palette_for_frame(const char *name, enum frame_type type);

/* Red for more and blue for less, the deeper the more of the larger weight has changed. */
struct paint palette_for_change(double before, double after);

/* On a light background. */
struct color palette_color(struct paint paint);

/* What a legend calls it. */
const char *palette_label(enum tone tone);

/* What scripts know it by. */
char palette_key(enum tone tone);

/* Sets "tones" and "changeSteps"; see web/types.js. */
int palette_describe(json_t *object);
