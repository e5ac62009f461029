/* What the commands that draw have in common. Errors are logged here. */
#pragma once

#include "ebprof/output.h"
#include "render/picture/flame.h"

/* Rows for a command's table of options. */
/* clang-format off */
#define PICTURE_OPTIONS                                                                                                \
	{ "icicle", 0, NULL, "draw the root at the top" },                                                             \
	{ "reverse", 0, NULL, "merge stacks from the leaf, to see a hot function's callers" },                         \
	{ "color", 0, "BY", "reason (the default for waits) or code" },                                                \
	{ "title", 0, "TEXT", "the picture's heading" },                                                               \
	{ "width", 0, "PIXELS", "of an SVG; default 1200" },                                                           \
	{ "min-width", 0, "PIXELS", "in an SVG, join thinner frames and draw nothing on them" },                       \
	{ "no-script", 0, NULL, "a smaller SVG without zoom and search, as for a README" }
/* clang-format on */

/* Whether -o names an SVG or HTML file. */
bool picture_is_wanted(const struct invocation *invocation);

int picture_read_options(const struct invocation *invocation, struct flame_options *ret);

/* What to add to INPUT_FLAT for a picture with these options. */
unsigned picture_input_flags(const struct flame_options *options);

/* The `ebprof flame` command, quoted for a shell, that has this one's inputs and selects as it does but for the time.
 * Free it. NULL when out of memory. */
char *picture_flame_command(const struct invocation *invocation);

/* Fills options->filters, as picture_read_options() does. */
void picture_note_filters(const struct invocation *invocation, struct flame_options *options);
