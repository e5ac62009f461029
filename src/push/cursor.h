/* Remembers on disk which windows are settled, that is delivered or refused. The recent ones are listed one by one,
 * because a window can appear behind a later one, as when the clock is set back. */
#pragma once

#include "push/push.h"
#include "store/store.h"

struct push_cursor {
	char *path;
	int lock_fd;
	bool save_failed;

	uint64_t through;  /* every window up to this one is settled */
	store_stems later; /* and so are these; sorted */
	/* Hashes of the requests that were answered, of a window that takes several and is not settled yet. */
	store_stems answered;
};

/* Locks the file, and proves that it can be written. Release the cursor in any case. */
int push_cursor_open(struct push_cursor *cursor, const struct push_options *options, const char *directory,
		     struct problem *problem);
void push_cursor_release(struct push_cursor *cursor);

/* Call before looking for windows: a cursor that lies in the future would hide all new ones. */
void push_cursor_follow_clock(struct push_cursor *cursor, uint64_t now_ns);

bool push_cursor_is_settled(const struct push_cursor *cursor, uint64_t stem);
bool push_cursor_was_answered(const struct push_cursor *cursor, uint64_t digest);

/* These save at once. If the disk refuses they warn, and go on in memory. Settle the oldest window first. */
int push_cursor_note_answered(struct push_cursor *cursor, const uint64_t *digests, size_t count);
int push_cursor_settle(struct push_cursor *cursor, const uint64_t *stems, size_t count, uint64_t now_ns);
