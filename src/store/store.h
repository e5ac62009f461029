/* Reads the complete windows of a profile directory, while a daemon may be adding and deleting them.
 * No symbolic link inside the directory is followed, and only regular files are opened. Safe from any thread. */
#pragma once

#include "base/array.h"
#include "format/folded_sum.h"
#include "profile/merge.h"
#include "store/metadata.h"
#include "store/stem.h"

struct store;

/* Each path is a profile directory, or a folder of them as store/search.h finds them. It is searched only now. */
int store_open_all(const char *const *paths, size_t count, struct store **ret, struct problem *problem);
int store_open(const char *path, struct store **ret, struct problem *problem);
void store_free(struct store *store);
DEFINE_CLEANUP(struct store *, store_free)

/* For messages: the first path that was given. */
const char *store_path(const struct store *store);

size_t store_directory_count(const struct store *store);
const char *store_directory(const struct store *store, size_t index);

/* A window is known by the time in its name: its start, to about a millisecond. See stem.h for the text.
 * The nanoseconds past that millisecond are the index of its directory. */
typedef ARRAY(uint64_t) store_stems;

static inline size_t store_directory_of(uint64_t stem)
{
	return stem % NS_PER_MS;
}

/* Appends the windows that overlap a range of Unix time, oldest first; 0 leaves that end open. Those that a thinned
 * window replaces are left out. The others stay for as long as the store is open, up to a minute after being replaced.
 * It reads the names in the days concerned, and the metadata only of windows just before the range. */
int store_list(const struct store *store, uint64_t since_ns, uint64_t until_ns, store_stems *stems,
	       struct problem *problem);

/* Cheap, and changes when a window comes or goes, though file times may hide a change for some milliseconds. */
uint64_t store_fingerprint(const struct store *store);

/* The window with the latest name. -ENOENT if there is none. */
int store_find_latest(const struct store *store, uint64_t *ret_stem, struct problem *problem);

/* -ENOENT if the window has been deleted; -EBADMSG if it is damaged; -EPROTONOSUPPORT if its format is newer. */
int store_read_metadata(const struct store *store, uint64_t stem, struct metadata **ret, struct problem *problem);

/* Adds what the filter keeps of one window to *into, which may be NULL, as profile_absorb() does. It reads the smaller
 * folded file where that gives the same. filter may be NULL. -ENODATA if the window lacks the kind; else as above. */
int store_read_profile(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind kind,
		       const struct profile_filter *filter, struct profile **into, struct problem *problem);

/* Likewise for the window's running profile (see store/window.h). -ENODATA if it has none. */
int store_read_running(const struct store *store, uint64_t stem, const struct metadata *metadata,
		       const struct profile_filter *filter, struct profile **into, struct problem *problem);

/* A faster way to sum many windows. False if this one has to go through store_read_profile(), for any reason. */
bool store_add_folded(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind kind,
		      const struct profile_filter *filter, struct folded_sum *sum);

/* A result other than 0 ends the visit and is returned. */
typedef int store_visitor(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
			  struct problem *problem);

/* Visits each window of the range that has the kind; KIND_UNKNOWN takes all. One that is deleted meanwhile is passed
 * over, and one that is damaged (-EBADMSG, also from the visitor) is passed over with a warning.
 * -ENODATA if none was visited, and the problem then says what the directory does hold. */
int store_visit(const struct store *store, enum kind kind, uint64_t since_ns, uint64_t until_ns, store_visitor *visitor,
		void *context, struct problem *problem);

/* The same, for a caller that has the range's list already. */
int store_visit_listed(const struct store *store, const store_stems *stems, enum kind kind, uint64_t since_ns,
		       uint64_t until_ns, store_visitor *visitor, void *context, struct problem *problem);

/* How many windows visits have left out as damaged since the store was opened. */
size_t store_count_damaged(const struct store *store);
void store_note_damaged(const struct store *store);

/* The kind to read when none is named: cpu, unless the windows of the range have just one kind, and another. */
enum kind store_default_kind(const struct store *store, uint64_t since_ns, uint64_t until_ns);

/* Sets is_excerpt in a sum of whole windows, if its command was also recorded just before or after them. */
void store_mark_excerpt(const struct store *store, const struct profile_filter *filter, struct profile *sum);

/* store_read_profile() for each window in the filter's range of time; or of a level, store_read_level(). */
int store_sum(const struct store *store, enum kind kind, const struct profile_filter *filter, struct profile **into,
	      struct problem *problem);

/* What a server holds a sum to. */
struct sum_limits {
	/* Each thread holds a sum of its own. */
	size_t threads;
	/* Called after each window, from any of them, with what that one holds; `held` may be NULL. A result other than
	 * 0 ends the sum and is returned. */
	int (*check)(const struct profile *held, void *context, struct problem *problem);
	void *context;
};

int store_sum_within(const struct store *store, enum kind kind, const struct profile_filter *filter,
		     const struct sum_limits *limits, struct profile **into, struct problem *problem);
