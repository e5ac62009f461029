/* Finds which events a profile's samples were summed from. A sample and a context match if they have the same thread,
 * the same cause of waiting, and frames of the same names. */
#pragma once

#include "events/events.h"

/* Hashes of one profile's frames and label sets, each worked out once. */
struct match_keys {
	const struct profile *profile;
	bool has_lines;
	/* A wait that was recorded without a reason gets one with its verdict. */
	bool ignores_reason;
	uint64_t *frames;
	uint64_t *label_sets;
};

/* The profile may gain no frames or label sets that are then asked about. Release it in any case. */
int match_keys_init(struct match_keys *keys, const struct profile *profile, bool has_lines);
void match_keys_release_cleanup(struct match_keys *keys);

/* Markers such as the state at a stack's end do not count, since the kinds differ in them. */
uint64_t match_key(struct match_keys *keys, struct stack stack, uint32_t labels);

/* The waker's frames in a stack of the wakers or locks kind, leaf first; empty if it has none. */
struct stack match_waker_of(struct match_keys *keys, struct stack stack);

/* Adds a waker's frames to a key. Those of a context are root first, and those of a sample are not. */
uint64_t match_key_with_waker(struct match_keys *keys, uint64_t key, struct stack waker, bool is_root_first);

/* Gives each context the `activity` of the samples that match it; a wait that none matches is stalled.
 * `judged` holds `count` profiles, any of which may be NULL. */
int events_copy_activity(struct events *events, const struct profile *const *judged, size_t count);
