/* Reads a kind whose windows each hold a level, as those of --alloc=live do, and so must not be summed. */
#pragma once

#include "store/store.h"

/* Adds to *into, as store_read_profile() does, each directory's last window that ends within the filter's range, with
 * its growth since the first. If none ends within it, that is the window that the range lies in. Returns 1 if it did
 * so, 0 if the windows of the range hold no level, or an error. */
int store_read_level(const struct store *store, enum kind kind, const struct profile_filter *filter,
		     struct profile **into, struct problem *problem);
