/* Makes room by rewriting old windows with less detail, so that none has to be deleted.
 *
 * A thinned window is written like any other, under a name just after that of the first window that it
 * replaces. From the moment that its metadata is in place, readers pass over those windows (see store/replaced.h), so a
 * kill at any moment leaves each weight counted once. They are deleted afterwards, the first of them last: while any is
 * left, two names lie close together, and that is how both readers and the next run know to look. */
#pragma once

#include "store/directory.h"
#include "store/retention.h"

struct thinning_settings {
	bool gzip;
	uint64_t keep_ns;
	uint64_t max_bytes;
};

enum thinning_progress {
	/* The directory is within its size, or only deleting can make it so. */
	THINNING_DONE,
	THINNING_HAS_MORE,
	/* Replaced windows are still being read. */
	THINNING_WAITS,
};

/* Deletes the windows that have been replaced, also in an earlier run. Call it before anything else is deleted. */
enum thinning_progress thinning_clear_replaced(struct retention *retention, const struct directory *directory,
					       uint64_t keep_ns);

/* Thins one run of windows, if the directory is too large. That takes up to a few seconds. */
enum thinning_progress thinning_step(struct retention *retention, const struct directory *directory,
				     const struct thinning_settings *settings);
