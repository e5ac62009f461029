/* Finds the windows whose weight a thinned one holds as well. They are there while the daemon thins, after it was
 * killed at that, and in a copy of the directory from which nothing is ever deleted. */
#pragma once

#include "store/store.h"

/* A thinned window is named at most this much after the first that was recorded of those in it. */
#define REPLACED_NEIGHBOUR_NS (12 * NS_PER_MS)

/* The stems are sorted, and of one directory. Sets the flag of each that is replaced. It reads the metadata only where
 * two names lie close together. */
void replaced_find(const struct store *store, const uint64_t *stems, size_t count, bool *is_replaced);
