/* A finished window in memory: one profile for each kind, and the metadata that describes them. */
#pragma once

#include "events/file.h"
#include "profile/profile.h"
#include "store/metadata.h"

/* The metadata needs start_ns and end_ns. Each profile's description gives its group_by. */
struct window {
	struct metadata *metadata;
	struct profile *profiles[KIND_COUNT]; /* NULL for a kind that is off */
	/* Where the threads ran, for a run that has waits and no kind with CPU samples; else NULL. It is the running
	 * part of a wall profile. It is no kind: the metadata says nothing of it. */
	struct profile *running;
	/* Its single events. They are in `fresh_events` from the export until window_pack_events(). */
	struct event_file events;
	struct events *fresh_events;
};

/* Frees what it holds; the window is then empty. */
void window_release(struct window *window);

static inline void window_release_cleanup(struct window *window)
{
	window_release(window);
}

/* Gives the fresh events the activities of the profiles, and encodes them. After a failure the window has none. */
int window_pack_events(struct window *window);

uint64_t window_length_ns(const struct window *window);
size_t window_bytes(const struct window *window);

/* Whether one follows the other and measures the same things in the same way. */
bool window_can_merge(const struct window *earlier, const struct window *later);

/* Makes `into` cover both, and leaves `later` empty. After a failure both are as they were. */
int window_merge(struct window *into, struct window *later);

/* Spreads each sample over the whole window, then moves the lightest to [lost], under the cause "unwritten", until the
 * window takes about max_bytes. Totals stay; the running profile is dropped, and of the events all but the longest
 * stalls. After a failure the window is as it was. */
int window_shrink(struct window *window, size_t max_bytes);
