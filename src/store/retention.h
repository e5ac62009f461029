/* Deletes old windows: only regular files with the daemon's own names, in the folder of their day.
 * It keeps a list of what is on disk, and reads the directory again only when another hand has changed it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct retained_window {
	uint64_t stem;
	uint64_t bytes;
};

/* A zeroed one knows nothing yet. */
struct retention {
	ARRAY(struct retained_window) windows;
	uint64_t total_bytes;
	uint64_t fingerprint; /* of the folders as we left them; 0 if the list cannot be trusted */
	uint64_t scanned_ns;
	uint64_t earliest_written, last_written;
};

void retention_release(struct retention *retention);

/* Call before writing. Reading the directory also removes the temporary files of a run that was killed. */
int retention_refresh(struct retention *retention, int directory_fd);

/* Call after writing. The window written last is never deleted. */
void retention_note_written(struct retention *retention, int directory_fd, uint64_t stem);

/* A limit of 0 is none. It deletes what it can, and returns the first error. */
int retention_apply(struct retention *retention, int directory_fd, uint64_t now_ns, uint64_t keep_ns,
		    uint64_t max_bytes);
