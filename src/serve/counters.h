/* Sums over the windows written since the server started, so that a loss between two scrapes is not missed. */
#pragma once

#include "store/store.h"

struct counters;

/* The latest window now in the store is the first that counts. */
int counters_new(const struct store *store, struct counters **ret);
void counters_free(struct counters *counters);

/* Counts the windows that are new, and yields a copy of the sums. Safe from any thread. They are shaped as a window's
 * metadata, with "kinds" (each with "total" and "lost") and "daemon" ("cpu_ns"), and also hold "windows" and
 * "recorded_ns". */
int counters_read(struct counters *counters, const struct store *store, json_t **ret, struct problem *problem);
