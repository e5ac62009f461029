/* The result of `ebprof critical-path`, for people and as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/events/critical_path.h"

/* `limit` is the most links of the chain, and the most lines of its sum, that are shown; 0 for all. */
int critical_path_write(const struct critical_path *path, size_t limit, FILE *stream);
int critical_path_write_json(const struct critical_path *path, FILE *stream);
