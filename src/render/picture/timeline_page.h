/* A timeline as a page that needs nothing else. */
#pragma once

#include "analysis/timeline.h"

/* `filters` says how its samples were chosen, or is "". `command` is what draws a range of it, less --since, --until
 * and -o. Flushes the stream. */
int timeline_page_write(const struct timeline *timeline, const char *filters, const char *command, FILE *stream);

/* Only the data that the page would hold; see assets/types.js. */
int timeline_page_write_data(const struct timeline *timeline, const char *command, FILE *stream);
