#include "store/retention.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/table.h"
#include "store/listing.h"

/* A change made while we write hides among our own; this bounds how long it stays unseen. */
#define RESCAN_NS (3600 * NS_PER_SECOND)
#define DELETED UINT64_MAX

void retention_release(struct retention *retention)
{
	free(retention->windows.items);
	*retention = (struct retention){ 0 };
}

/* What the file takes on disk, as du counts it, but never less than its length. False if it is no regular file. */
static bool measure(int day_fd, const char *name, uint64_t *bytes)
{
	struct stat status;
	if (fstatat(day_fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return false;

	*bytes += MAX(status.st_size, status.st_blocks * S_BLKSIZE);
	return true;
}

static int add_file(int day_fd, const char *name, const struct stem_parts *parts, void *context)
{
	struct table *bytes_by_stem = context;
	uint64_t bytes = 0;
	if (!measure(day_fd, name, &bytes))
		return 0;
	if (parts->temporary) {
		unlinkat(day_fd, name, 0);
		return 0;
	}

	uint64_t *sum = table_insert(bytes_by_stem, &parts->time_ns, NULL);
	if (!sum)
		return -ENOMEM;
	*sum += bytes;
	return 0;
}

static int scan_day(struct retention *retention, int directory_fd, uint64_t day_ns)
{
	CLEANUP(table_release) struct table bytes_by_stem = TABLE_OF(uint64_t, uint64_t);
	int err = listing_files(directory_fd, day_ns, add_file, &bytes_by_stem);
	TABLE_FOREACH(uint64_t, bytes, &bytes_by_stem) {
		struct retained_window window = { .stem = *(const uint64_t *)table_key(&bytes_by_stem, bytes),
						  .bytes = *bytes };
		if (ARRAY_PUSH(retention->windows, window))
			return -ENOMEM;
		retention->total_bytes += window.bytes;
	}
	/* A folder that we may not read must not keep the others from being trimmed. */
	return err == -EACCES ? 0 : err;
}

int retention_refresh(struct retention *retention, int directory_fd)
{
	uint64_t now_ns = clock_monotonic_ns();
	if (retention->fingerprint && now_ns - retention->scanned_ns < RESCAN_NS &&
	    retention->fingerprint == listing_fingerprint(directory_fd))
		return 0;

	retention->windows.count = 0;
	retention->total_bytes = 0;
	retention->scanned_ns = now_ns;

	listing_times days = { 0 };
	int err = listing_days(directory_fd, &days);
	for (size_t i = 0; !err && i < days.count; i++)
		err = scan_day(retention, directory_fd, days.items[i]);
	free(days.items);

	if (retention->windows.count)
		qsort(retention->windows.items, retention->windows.count, sizeof(struct retained_window),
		      listing_compare_times);
	retention->fingerprint = err ? 0 : listing_fingerprint(directory_fd);
	return err;
}

/* The metadata comes first, so that a window being deleted stops counting as complete before it loses a profile. */
static int visit_window(int directory_fd, uint64_t stem, bool removing, uint64_t *bytes)
{
	CLEANUP(close) int day_fd = listing_open_day(directory_fd, stem);
	if (day_fd < 0)
		return day_fd == -ENOENT ? 0 : day_fd;

	for (size_t i = 0; i < STEM_NAME_COUNT; i++) {
		struct stem_name name = stem_possible_name(stem, i);
		if (measure(day_fd, name.text, bytes) && removing && unlinkat(day_fd, name.text, 0) && errno != ENOENT)
			return -errno;
	}
	return 0;
}

void retention_note_added(struct retention *retention, int directory_fd, uint64_t stem)
{
	struct retained_window window = { .stem = stem };
	if (visit_window(directory_fd, stem, false, &window.bytes) || ARRAY_PUSH(retention->windows, window)) {
		retention->fingerprint = 0;
		return;
	}

	struct retained_window *place = &retention->windows.items[retention->windows.count - 1];
	for (; place > retention->windows.items && place[-1].stem > stem; place--)
		place[0] = place[-1];
	*place = window;
	retention->total_bytes += window.bytes;
	retention->last_bytes = window.bytes;
}

void retention_note_written(struct retention *retention, int directory_fd, uint64_t stem)
{
	retention->last_written = stem;
	retention->earliest_written = MIN(retention->earliest_written ?: stem, stem);
	retention_note_added(retention, directory_fd, stem);
}

/* One that cannot be deleted is forgotten until the next scan, or newer windows would go in its place. */
static void delete_window(struct retention *retention, int directory_fd, struct retained_window *window, int *first_err)
{
	if (window->bytes == DELETED || window->stem == retention->last_written)
		return;

	uint64_t bytes = 0;
	int err = visit_window(directory_fd, window->stem, true, &bytes);
	*first_err = *first_err ?: err;
	retention->total_bytes -= TAKE_OR(window->bytes, DELETED);

	/* This fails, as it should, while anything is left in the folder. */
	unlinkat(directory_fd, stem_day(window->stem).text, AT_REMOVEDIR);
}

static void forget_deleted(struct retention *retention, int directory_fd)
{
	size_t kept = 0;
	ARRAY_FOREACH(window, retention->windows)
		if (window->bytes != DELETED)
			retention->windows.items[kept++] = *window;
	retention->windows.count = kept;
	if (retention->fingerprint)
		retention->fingerprint = listing_fingerprint(directory_fd);
}

int retention_expire(struct retention *retention, int directory_fd, uint64_t now_ns, uint64_t keep_ns)
{
	uint64_t oldest_ns = keep_ns && keep_ns < now_ns ? now_ns - keep_ns : 0;
	int err = 0;

	ARRAY_FOREACH(window, retention->windows)
		if (MAX(window->stem, window->thinned.last_window_ns) < oldest_ns && !window->is_replaced)
			delete_window(retention, directory_fd, window, &err);
	forget_deleted(retention, directory_fd);
	return err;
}

int retention_trim(struct retention *retention, int directory_fd, uint64_t now_ns, uint64_t max_bytes)
{
	uint64_t limit_bytes = max_bytes ?: UINT64_MAX;
	int err = 0;

	/* After the clock was set back, windows named in the future are older than what this run writes now. */
	ARRAY_FOREACH(window, retention->windows) {
		bool recent = retention->earliest_written && window->stem >= retention->earliest_written &&
			      window->stem <= now_ns;
		if (retention->total_bytes > limit_bytes && !recent)
			delete_window(retention, directory_fd, window, &err);
	}
	ARRAY_FOREACH(window, retention->windows)
		if (retention->total_bytes > limit_bytes)
			delete_window(retention, directory_fd, window, &err);
	forget_deleted(retention, directory_fd);
	return err;
}

void retention_delete_replaced(struct retention *retention, int directory_fd)
{
	int err = 0;

	for (size_t i = retention->windows.count; i-- && !err;)
		if (retention->windows.items[i].is_replaced)
			delete_window(retention, directory_fd, &retention->windows.items[i], &err);
	/* After a failure the first must stay, since it hides the others from readers. The next scan finds them again.
	 */
	ARRAY_FOREACH(window, retention->windows)
		if (window->is_replaced && window->bytes != DELETED)
			retention->total_bytes -= TAKE_OR(window->bytes, DELETED);
	retention->replaced_at_ns = 0;
	forget_deleted(retention, directory_fd);
}
