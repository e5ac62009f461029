/* A finished window in memory: one profile for each kind, and the metadata that describes them. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

#define WINDOW_FORMAT 1

/* The metadata needs "start_ns" and "end_ns". Each profile's description gives its group_by. */
struct window {
	json_t *metadata;
	struct profile *profiles[KIND_COUNT]; /* NULL for a kind that is off */
};

/* Frees what it holds; the window is then empty. */
void window_release(struct window *window);
size_t window_bytes(const struct window *window);

/* Whether the two measure the same things in the same way, so that their sum means something. */
bool window_can_merge(const struct window *earlier, const struct window *later);

/* Makes `into` cover both. Whatever happens no weight vanishes: if memory runs out, it becomes [lost]. */
int window_merge(struct window *into, struct window *later);

/* Moves the lightest stacks to [lost], under the cause "unwritten", until the window takes about max_bytes. */
int window_shrink(struct window *window, size_t max_bytes);
