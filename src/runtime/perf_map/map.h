/* The names in a perf-PID.map file: lines of "START SIZE NAME", in hexadecimal. Where entries overlap, the later one
 * wins. It is fed the file in pieces and reads no file itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

#define PERF_MAP_MAX_LINE_BYTES 2048

struct perf_map;

/* Past max_bytes of memory, the oldest entries are dropped. */
int perf_map_new(size_t max_bytes, struct perf_map **ret);
void perf_map_free(struct perf_map *map);
DEFINE_CLEANUP(struct perf_map *, perf_map_free)

/* The next bytes of the file. A line counts once its newline has come; one that is malformed is skipped, and one
 * that is too long is cut. -ENOMEM leaves the map empty, since a lost entry would let an older one show.
 * The bytes were written at written_ns or before. */
int perf_map_feed(struct perf_map *map, const char *bytes, size_t size, uint64_t written_ns);

/* The same for one entry. */
int perf_map_add(struct perf_map *map, uint64_t start, uint64_t size, const char *name, uint64_t written_ns);

/* The next bytes start a file, or with mid_line, continue a line whose start was not fed. Entries stay. */
void perf_map_restart(struct perf_map *map, bool mid_line);

void perf_map_clear(struct perf_map *map);

/* The name as written, of code that ran at that time; valid until the next change. NULL if there is none, or if the
 * entry took the place of other code and may have done so later. */
const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns);

size_t perf_map_bytes(const struct perf_map *map);
bool perf_map_dropped_entries(const struct perf_map *map);
