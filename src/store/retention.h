/* Deletes old windows: only regular files with the daemon's own names, in the folder of their day.
 * It keeps a list of what is on disk, and reads the directory again only when another hand has changed it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "store/metadata.h"

struct retained_window {
	uint64_t stem;
	uint64_t bytes;
	/* The rest is for store/thinning, which reads the metadata when it first needs it. */
	bool is_known;
	bool is_incomplete;
	/* It cannot be thinned. */
	bool is_stuck;
	/* A thinned window holds its weight, so it only waits to be deleted. */
	bool is_replaced;
	unsigned level;
	struct thinned_metadata thinned;
};

/* A zeroed one knows nothing yet. */
struct retention {
	ARRAY(struct retained_window) windows;
	uint64_t total_bytes;
	uint64_t last_bytes;  /* of the window that was noted last */
	uint64_t fingerprint; /* of the folders as we left them; 0 if the list cannot be trusted */
	uint64_t scanned_ns;
	uint64_t earliest_written, last_written;
	/* Unix time since which some have been replaced; else 0. */
	uint64_t replaced_at_ns;
	int thinning_err;
};

void retention_release(struct retention *retention);

/* Call before writing. Reading the directory also removes the temporary files of a run that was killed. */
int retention_refresh(struct retention *retention, int directory_fd);

/* Call after writing. The window written last is never deleted. */
void retention_note_written(struct retention *retention, int directory_fd, uint64_t stem);
/* For a thinned window. */
void retention_note_added(struct retention *retention, int directory_fd, uint64_t stem);

/* A limit of 0 is none. They delete what they can, and return the first error. */
int retention_expire(struct retention *retention, int directory_fd, uint64_t now_ns, uint64_t keep_ns);
int retention_trim(struct retention *retention, int directory_fd, uint64_t now_ns, uint64_t max_bytes);

/* The newest first. */
void retention_delete_replaced(struct retention *retention, int directory_fd);
