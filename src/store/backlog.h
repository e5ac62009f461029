/* The windows that wait for the disk, oldest first, in bounded memory. A zeroed one is empty. */
#pragma once

#include "store/window.h"

#define BACKLOG_SIZE 64

struct backlog {
	struct window windows[BACKLOG_SIZE];
	size_t count;
};

void backlog_release(struct backlog *backlog);

/* Takes what the window holds. Those before it are merged, and then shrunk, until they fit max_bytes.
 * -ENOBUFS if there is no place for it, because no two can be merged; the window then stays the caller's. */
int backlog_push(struct backlog *backlog, struct window *window, size_t max_bytes);

/* The oldest, which is then the caller's. The backlog must not be empty. */
struct window backlog_pop(struct backlog *backlog);

size_t backlog_bytes(const struct backlog *backlog);
