#include "store/backlog.h"

#include <errno.h>
#include <string.h>

/* The places above this are a reserve for times when merging fails. */
#define MERGE_ABOVE_COUNT (BACKLOG_SIZE * 3 / 4)

void backlog_release(struct backlog *backlog)
{
	while (backlog->count)
		window_release(&backlog->windows[--backlog->count]);
}

static struct window take(struct backlog *backlog, size_t index)
{
	struct window window = backlog->windows[index];
	backlog->count--;
	memmove(&backlog->windows[index], &backlog->windows[index + 1], (backlog->count - index) * sizeof(window));
	return window;
}

struct window backlog_pop(struct backlog *backlog)
{
	return take(backlog, 0);
}

size_t backlog_bytes(const struct backlog *backlog)
{
	size_t bytes = 0;
	for (size_t i = 0; i < backlog->count; i++)
		bytes += window_bytes(&backlog->windows[i]);
	return bytes;
}

/* Taking the shortest pair keeps the windows alike in length, and each sample is copied few times. */
static bool merge_shortest_pair(struct backlog *backlog)
{
	size_t best = 0;
	uint64_t best_ns = UINT64_MAX;
	for (size_t later = 1; later < backlog->count; later++) {
		const struct window *pair = &backlog->windows[later - 1];
		uint64_t length_ns = window_length_ns(&pair[0]) + window_length_ns(&pair[1]);
		if (length_ns < best_ns && window_can_merge(&pair[0], &pair[1])) {
			best = later;
			best_ns = length_ns;
		}
	}
	if (!best || window_merge(&backlog->windows[best - 1], &backlog->windows[best]))
		return false;

	take(backlog, best);
	return true;
}

/* Arrays grow by doubling, so aiming at a third leaves room for the next windows. */
static void shrink_all(struct backlog *backlog, size_t max_bytes)
{
	size_t share_bytes = max_bytes / 3 / backlog->count;
	for (size_t i = 0; i < backlog->count; i++)
		if (window_bytes(&backlog->windows[i]) > share_bytes)
			window_shrink(&backlog->windows[i], share_bytes);
}

int backlog_push(struct backlog *backlog, struct window *window, size_t max_bytes)
{
	while (backlog->count > MERGE_ABOVE_COUNT || backlog_bytes(backlog) > max_bytes)
		if (!merge_shortest_pair(backlog))
			break;
	if (backlog->count && backlog_bytes(backlog) > max_bytes)
		shrink_all(backlog, max_bytes);
	if (backlog->count == BACKLOG_SIZE)
		return -ENOBUFS;

	backlog->windows[backlog->count++] = TAKE_OR(*window, (struct window){ 0 });
	return 0;
}
