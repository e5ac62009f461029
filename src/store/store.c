#include "store/store.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/activity/selected.h"
#include "base/clock.h"
#include "format/format.h"
#include "profile/grouping.h"
#include "store/event_reader.h"
#include "store/lease.h"
#include "store/listing.h"
#include "store/replaced.h"
#include "store/search.h"
#include "store/window.h"

#define MAX_METADATA_BYTES (4 * MIB)
/* After the clock was set back two series of windows interleave, so one that ends before the range settles nothing. */
#define MISSES_BEFORE_RANGE 3
/* Each takes a descriptor. More directories than this are copies, which no daemon thins. */
#define MAX_LEASES 64

struct store {
	char *path;
	search_paths directories;
	int lease_fds[MAX_LEASES];
	size_t lease_count;
	/* Behind a pointer, since readers share a const store. */
	atomic_size_t *damaged;
};

/* Opened anew for each call, since the daemon makes the directory again if it is removed. */
static int open_directory(const char *path, struct problem *problem)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		return fd;
	return problem_set(problem, -errno, "cannot read %s: %s%s", path, strerror(errno),
			   errno == EACCES ? "; run as its owner or a member of its group" : "");
}

int store_open_all(const char *const *paths, size_t count, struct store **ret, struct problem *problem)
{
	CLEANUP(store_free) struct store *store = calloc(1, sizeof(*store));
	if (store)
		store->path = strdup(paths[0]);
	if (!store || !store->path || !(store->damaged = calloc(1, sizeof(*store->damaged))))
		return problem_set(problem, -ENOMEM, "out of memory");

	for (size_t i = 0; i < count; i++) {
		int err = search_directories(paths[i], &store->directories, problem);
		if (err)
			return err;
		if (store->directories.count > SEARCH_MAX_FOLDERS)
			return problem_set(problem, -E2BIG, "cannot read more than %d directories at once",
					   SEARCH_MAX_FOLDERS);
	}
	for (size_t i = 0; i < MIN(store->directories.count, MAX_LEASES); i++)
		lease_for_reading(store->lease_fds[store->lease_count++] =
					  open_directory(store->directories.items[i], NULL));
	*ret = TAKE(store);
	return 0;
}

int store_open(const char *path, struct store **ret, struct problem *problem)
{
	return store_open_all(&path, 1, ret, problem);
}

void store_free(struct store *store)
{
	if (!store)
		return;
	while (store->lease_count)
		close_cleanup(&store->lease_fds[--store->lease_count]);
	search_paths_release(&store->directories);
	free(store->damaged);
	free(store->path);
	free(store);
}

const char *store_path(const struct store *store)
{
	return store->path;
}

size_t store_count_damaged(const struct store *store)
{
	return *store->damaged;
}

void store_note_damaged(const struct store *store)
{
	++*store->damaged;
}

size_t store_directory_count(const struct store *store)
{
	return store->directories.count;
}

const char *store_directory(const struct store *store, size_t index)
{
	return store->directories.items[index];
}

static const char *path_of(const struct store *store, uint64_t stem)
{
	return store_directory(store, store_directory_of(stem) % store->directories.count);
}

static int explain(const struct store *store, uint64_t stem, const char *name, int err, const char *cause,
		   struct problem *problem)
{
	return problem_set(problem, err, "cannot read %s/%s/%s: %s%s", path_of(store, stem), stem_day(stem).text, name,
			   cause ?: strerror(-err),
			   err == -EACCES ? "; run as its owner or a member of its group" : "");
}

static int open_file(const struct store *store, uint64_t stem, const char *name, uint64_t max_bytes, FILE **ret,
		     struct problem *problem)
{
	CLEANUP(close) int directory_fd = open_directory(path_of(store, stem), problem);
	if (directory_fd < 0)
		return directory_fd;

	CLEANUP(close) int day_fd = listing_open_day(directory_fd, stem);
	if (day_fd < 0)
		return explain(store, stem, name, day_fd, NULL, problem);

	struct stat status;
	if (fstatat(day_fd, name, &status, AT_SYMLINK_NOFOLLOW))
		return explain(store, stem, name, -errno, NULL, problem);
	if (!S_ISREG(status.st_mode))
		return explain(store, stem, name, -EBADMSG, "it is not a regular file", problem);
	if ((uint64_t)status.st_size > max_bytes)
		return explain(store, stem, name, -EBADMSG, "it is far larger than ebprofd writes it", problem);

	CLEANUP(close) int fd = openat(day_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	if (!stream)
		return explain(store, stem, name, -errno, NULL, problem);

	TAKE_FD(fd);
	*ret = stream;
	return 0;
}

/* An editor may have put one there. */
static void skip_byte_order_mark(FILE *stream)
{
	static const char mark[] = "\xef\xbb\xbf";
	char start[sizeof(mark)] = "";
	if (!fread(start, sizeof(mark) - 1, 1, stream) || strcmp(start, mark) != 0)
		fseek(stream, 0, SEEK_SET);
}

int store_read_metadata(const struct store *store, uint64_t stem, struct metadata **ret, struct problem *problem)
{
	struct stem_name name = stem_file_name(stem, KIND_UNKNOWN, STEM_METADATA);
	CLEANUP(fclose) FILE *stream = NULL;
	int err = open_file(store, stem, name.text, MAX_METADATA_BYTES, &stream, problem);
	if (err)
		return err;

	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	struct problem cause;
	skip_byte_order_mark(stream);
	err = metadata_read(stream, &metadata, &cause);
	if (err)
		return explain(store, stem, name.text, err, err == -EBADMSG ? cause.text : NULL, problem);
	if (metadata->format > WINDOW_FORMAT)
		return explain(store, stem, name.text, -EPROTONOSUPPORT, "its format is newer than 1; upgrade ebprof",
			       problem);
	if (!metadata->format || !metadata->end_ns)
		return explain(store, stem, name.text, -EBADMSG, "it is not a window's metadata", problem);

	*ret = TAKE(metadata);
	return 0;
}

struct gathering {
	store_stems *stems;
	uint64_t from_ns, until_ns;
	size_t directory;
};

static int gather(UNUSED int day_fd, UNUSED const char *name, const struct stem_parts *parts, void *context)
{
	struct gathering *gathering = context;
	if (parts->file != STEM_METADATA || parts->temporary || parts->time_ns < gathering->from_ns ||
	    parts->time_ns >= gathering->until_ns)
		return 0;
	return ARRAY_PUSH(*gathering->stems, parts->time_ns + gathering->directory);
}

static void sort_from(store_stems *stems, size_t first)
{
	if (stems->count > first)
		qsort(stems->items + first, stems->count - first, sizeof(*stems->items), listing_compare_times);
}

static bool ends_after(const struct store *store, uint64_t stem, uint64_t time_ns)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	return !store_read_metadata(store, stem, &metadata, NULL) && metadata->end_ns > time_ns;
}

static int drop_replaced(const struct store *store, store_stems *stems)
{
	CLEANUP(free) bool *is_replaced = calloc(stems->count + 1, sizeof(*is_replaced));
	size_t kept = 0;

	if (!is_replaced)
		return -ENOMEM;
	replaced_find(store, stems->items, stems->count, is_replaced);
	for (size_t i = 0; i < stems->count; i++)
		if (!is_replaced[i])
			stems->items[kept++] = stems->items[i];
	stems->count = kept;
	return 0;
}

/* Adds a day's windows that start in the range, and while *misses allows, those that reach into it. */
static int list_day(const struct store *store, int directory_fd, uint64_t day_ns, const struct gathering *range,
		    int *misses)
{
	store_stems found = { 0 };
	int err = listing_files(directory_fd, day_ns, gather,
				&(struct gathering){ &found, 0, range->until_ns, range->directory });
	sort_from(&found, 0);
	err = err ?: drop_replaced(store, &found);
	for (size_t i = found.count; !err && i-- && *misses < MISSES_BEFORE_RANGE;) {
		if (found.items[i] >= range->from_ns || ends_after(store, found.items[i], range->from_ns))
			err = ARRAY_PUSH(*range->stems, found.items[i]);
		else
			++*misses;
	}
	free(found.items);
	return err;
}

static int list_directory(const struct store *store, const struct gathering *range, bool latest_day_only,
			  struct problem *problem)
{
	const char *path = store_directory(store, range->directory);
	CLEANUP(close) int directory_fd = open_directory(path, problem);
	if (directory_fd < 0)
		return directory_fd;

	size_t first = range->stems->count;
	listing_times days = { 0 };
	int misses = 0, err = listing_days(directory_fd, &days);
	if (err)
		problem_set(problem, err, "cannot read %s: %s", path, strerror(-err));
	for (size_t i = days.count; !err && i-- && misses < MISSES_BEFORE_RANGE;) {
		if (days.items[i] < range->until_ns)
			err = list_day(store, directory_fd, days.items[i], range, &misses);
		if (err)
			explain(store, days.items[i] + range->directory, "", err, NULL, problem);
		if (latest_day_only && range->stems->count > first)
			break;
	}
	free(days.items);
	return err;
}

static int list_range(const struct store *store, struct gathering range, bool latest_day_only, struct problem *problem)
{
	size_t first = range.stems->count;
	int err = 0;

	for (; !err && range.directory < store->directories.count; range.directory++)
		err = list_directory(store, &range, latest_day_only, problem);
	sort_from(range.stems, first);
	return err;
}

int store_list(const struct store *store, uint64_t since_ns, uint64_t until_ns, store_stems *stems,
	       struct problem *problem)
{
	return list_range(store, (struct gathering){ stems, since_ns, until_ns ?: UINT64_MAX, 0 }, false, problem);
}

uint64_t store_fingerprint(const struct store *store)
{
	uint64_t sum = 0;

	ARRAY_FOREACH(path, store->directories) {
		CLEANUP(close) int fd = open_directory(*path, NULL);
		sum += listing_fingerprint(fd);
	}
	return sum;
}

int store_find_latest(const struct store *store, uint64_t *ret_stem, struct problem *problem)
{
	store_stems stems = { 0 };
	int err = list_range(store, (struct gathering){ &stems, 0, UINT64_MAX, 0 }, true, problem);
	if (!err && !stems.count)
		err = problem_set(problem, -ENOENT, "%s holds no complete window", store->path);
	else if (!err)
		*ret_stem = stems.items[stems.count - 1];
	free(stems.items);
	return err;
}

static bool wants_names(const struct description *window, const struct profile_filter *filter)
{
	return filter && filter->rename && (!filter->renames_only_unnamed || window->named_share < 1);
}

/* A folded file has neither labels nor times, and its frames cannot be regrouped. */
static bool folded_suffices(const struct description *window, const struct profile_filter *filter)
{
	return filter && filter->flatten && filter->drop_time && !profile_filter_needs_details(filter) &&
	       !wants_names(window, filter) && filter->lines == window->lines && filter->since_ns <= window->start_ns &&
	       (!filter->until_ns || filter->until_ns >= window->end_ns);
}

static bool covers(const struct profile_filter *filter, const struct metadata *metadata)
{
	return filter->since_ns <= metadata->start_ns && (!filter->until_ns || filter->until_ns >= metadata->end_ns);
}

static enum stack_detail detail_for(const struct profile_filter *filter)
{
	if (filter->lines || filter->hide_frames || filter->hidden || filter->rename)
		return DETAIL_ALL;
	if (filter->flatten)
		return DETAIL_NAMES;
	return filter->focus || filter->ignore ? DETAIL_ALL : filter->detail;
}

/* filter may be NULL. Exact periods are worked out from all of a window, and so are activities that are overruled. */
static struct format_request request_for(const struct metadata *metadata, enum kind kind,
					 const struct profile_filter *filter)
{
	if (!filter || !covers(filter, metadata) || filter->idle_in || filter->busy_in)
		return (struct format_request){ .kind = kind };
	return (struct format_request){ .kind = kind,
					.detail = detail_for(filter),
					.drop_time = filter->drop_time,
					.where = filter->where,
					.where_count = filter->where_count };
}

static int read_file(const struct store *store, uint64_t stem, const struct metadata *metadata,
		     struct format_request request, enum stem_file file, struct profile **ret, struct problem *problem)
{
	enum kind kind = request.kind;
	struct stem_name name = stem_file_name(stem, kind, file);
	CLEANUP(fclose) FILE *stream = NULL;
	int err = open_file(store, stem, name.text, UINT64_MAX, &stream, problem);
	if (err)
		return err;

	struct format_result result = { 0 };
	struct problem cause = { "" };
	err = format_read(stream, &request, &result, &cause);
	CLEANUP(profile_free) struct profile *profile = result.profile;
	if (err)
		return explain(store, stem, name.text, err == -ENOMEM ? err : -EBADMSG, cause.text, problem);

	/* A pprof file that another tool has rewritten may count in nanoseconds. */
	bool comparable =
		file != STEM_RUNNING && (result.folded || profile_description(profile)->unit == kind_info(kind)->unit);
	if (comparable && profile_total(profile) != metadata->kinds[kind].total)
		return explain(store, stem, name.text, -EBADMSG, "its weights do not add up to the metadata's total",
			       problem);

	if (result.folded) {
		struct description *description = profile_edit_description(profile);
		*description = metadata_describe(metadata, kind);
		grouping_mark_applied(description);
	}
	/* The pprof files of release 0.1 do not say so themselves. */
	profile_edit_description(profile)->is_level = metadata->kinds[kind].live;
	*ret = TAKE(profile);
	return 0;
}

/* As little as the filter needs. To judge activities that are missing takes all of it. */
static int read_needed(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind kind,
		       const struct profile_filter *filter, enum stem_file file, struct profile **ret,
		       struct problem *problem)
{
	int err = read_file(store, stem, metadata, request_for(metadata, kind, filter), file, ret, problem);
	if (err || !activity_is_selected(filter) || !activity_is_missing(*ret))
		return err;
	profile_free(TAKE(*ret));
	return read_file(store, stem, metadata, request_for(metadata, kind, NULL), file, ret, problem);
}

/* A window from before there were activities is judged now, with its CPU samples if they can be read. */
static int select_activity(const struct store *store, uint64_t stem, const struct metadata *metadata,
			   const struct profile_filter *filter, struct profile *profile, struct problem *problem)
{
	enum kind kind = profile_description(profile)->kind;
	CLEANUP(profile_free) struct profile *cpu = NULL;

	if (!activity_is_selected(filter))
		return 0;
	if (activity_needs_cpu(kind) && metadata->kinds[KIND_CPU].is_on && activity_is_missing(profile) &&
	    read_file(store, stem, metadata, request_for(metadata, KIND_CPU, NULL), STEM_PPROF, &cpu, NULL) == -ENOMEM)
		return problem_set(problem, -ENOMEM, "out of memory");
	return activity_select(profile, cpu, filter) ? problem_set(problem, -ENOMEM, "out of memory") : 0;
}

/* Takes over the profile. */
static int add_selected(const struct store *store, uint64_t stem, const struct metadata *metadata,
			const struct profile_filter *filter, struct profile *read, struct profile **into,
			struct problem *problem)
{
	CLEANUP(profile_free) struct profile *profile = read;
	struct profile_filter rest;

	int is_cut = filter ? store_cut_exactly(store, stem, profile, filter->since_ns, filter->until_ns) : 0;
	if (is_cut < 0)
		return problem_set(problem, is_cut, "out of memory");
	/* With no period to apply, the profile may need no copy. */
	if (is_cut || (filter && covers(filter, metadata))) {
		rest = *filter;
		rest.since_ns = rest.until_ns = 0;
		filter = &rest;
	}

	int err = filter && wants_names(profile_description(profile), filter)
			  ? filter->rename(filter->rename_context, &profile, problem)
			  : 0;
	if (!err)
		err = select_activity(store, stem, metadata, filter, profile, problem);
	return err ?: profile_absorb(into, TAKE(profile), filter, problem);
}

int store_read_profile(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind kind,
		       const struct profile_filter *filter, struct profile **into, struct problem *problem)
{
	static const enum stem_file folded_first[] = { STEM_FOLDED, STEM_FOLDED_GZIP, STEM_PPROF };
	static const enum stem_file pprof_first[] = { STEM_PPROF, STEM_FOLDED, STEM_FOLDED_GZIP };
	if (!metadata->kinds[kind].is_on)
		return problem_set(problem, -ENODATA, "the window has no %s profile", kind_info(kind)->name);

	struct description description = metadata_describe(metadata, kind);
	const enum stem_file *files = folded_suffices(&description, filter) ? folded_first : pprof_first;
	size_t file_count = filter && profile_filter_needs_labels(filter) ? 1 : LENGTH(pprof_first);

	CLEANUP(profile_free) struct profile *profile = NULL;
	if (filter && !profile_filter_accepts_host(filter, &description))
		return profile_new(&description, &profile) ?: profile_absorb(into, TAKE(profile), filter, problem);

	int err = -ENOENT;
	for (size_t i = 0; i < file_count && (err == -ENOENT || err == -EBADMSG); i++) {
		int file_err = read_needed(store, stem, metadata, kind, filter, files[i], &profile,
					   err == -ENOENT ? problem : NULL);
		err = file_err == -ENOENT ? err : file_err;
	}
	if (err == -ENOENT && ends_after(store, stem, 0))
		return explain(store, stem, stem_file_name(stem, kind, files[0]).text, -EBADMSG, "it is missing",
			       problem);
	return err ?: add_selected(store, stem, metadata, filter, TAKE(profile), into, problem);
}

int store_read_running(const struct store *store, uint64_t stem, const struct metadata *metadata,
		       const struct profile_filter *filter, struct profile **into, struct problem *problem)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	int err = read_needed(store, stem, metadata, KIND_WALL, filter, STEM_RUNNING, &profile, problem);

	if (err == -ENOENT)
		return problem_set(problem, -ENODATA, "the window has no profile of running time");
	return err ?: add_selected(store, stem, metadata, filter, TAKE(profile), into, problem);
}

bool store_add_folded(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind kind,
		      const struct profile_filter *filter, struct folded_sum *sum)
{
	struct description description = metadata_describe(metadata, kind);
	CLEANUP(fclose) FILE *stream = NULL;

	if (!folded_suffices(&description, filter) || profile_filter_accepts_host(filter, &description) <= 0)
		return false;
	for (enum stem_file file = STEM_FOLDED; file <= STEM_FOLDED_GZIP && !stream; file++)
		open_file(store, stem, stem_file_name(stem, kind, file).text, UINT64_MAX, &stream, NULL);
	return stream && !folded_sum_add(sum, stream, &description, metadata->kinds[kind].total);
}
