/* Points in time as people type them. */
#pragma once

#include <stdint.h>

#define MOMENT_FORMS "10m (ago), 07:40, 2026-12-25T07:40:00Z or Unix seconds"

/* A duration before now_ns, a time of day, an ISO 8601 date and time, a window's name, or Unix seconds.
 * Without a zone it is UTC, as in the names of windows. Returns 0 or -EINVAL; the result is never 0. */
int moment_parse(const char *text, uint64_t now_ns, uint64_t *ret_ns);
