#include "store/thinning/thinning.h"

#include <string.h>

#include "store/lease.h"
#include "store/publish.h"
#include "store/replaced.h"
#include "store/thinning/group.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
#define HOUR_NS (60 * MINUTE_NS)
#define RECENT_NS (2 * HOUR_NS)
#define READER_PATIENCE_NS MINUTE_NS
/* So that a step stays short. The next one adds more to the same thinned window. */
#define MAX_GROUP_WINDOWS 240
/* The daemon reads a window into its own memory. */
#define MAX_WINDOW_BYTES (128 * MIB)
/* Rewriting a lone window of this size would save nothing. */
#define LEAST_WINDOW_BYTES (32 * KIB)
/* A window outlives --keep by its span, so it is at most this fraction of --keep. */
#define SPANS_IN_KEEP 24
/* A small --max-size allows a window a stack for so many of its bytes. */
#define LIMIT_BYTES_PER_STACK (16 * KIB)

/* Level 0 is a window as it was recorded. */
static const struct thinning_level levels[] = {
	[1] = { HOUR_NS, { .stacks = 1500, .functions = 24, .label_share = 1.0 / 1024 }, .stalls = 200 },
	[2] = { HOUR_NS, { .stacks = 400, .functions = 24, .label_share = 1.0 / 128 }, .stalls = 50 },
	[3] = { 6 * HOUR_NS, { .stacks = 100, .functions = 6, .label_share = 1.0 / 16 }, .stalls = 10 },
};

static const uint64_t spans_ns[] = { 6 * HOUR_NS, HOUR_NS, 10 * MINUTE_NS, MINUTE_NS, 10 * NS_PER_SECOND };

/* What is given up, in order. Recent windows, and those that wait for a push, are spared as long as possible. */
static const struct pass {
	unsigned level;
	bool spares;
} passes[] = { { 1, true }, { 2, true }, { 1, false }, { 2, false }, { 3, false } };

struct planner {
	struct retention *retention;
	const struct directory *directory;
	const struct thinning_settings *settings;
	const struct store *store;
	/* Of the oldest recent window. */
	uint64_t recent_stem;
	uint64_t now_ns;
};

static void learn(const struct store *store, struct retained_window *window)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;

	if (TAKE_OR(window->is_known, true))
		return;

	int err = store_read_metadata(store, window->stem, &metadata, NULL);
	window->is_incomplete = err == -ENOENT;
	window->is_stuck = err || window->bytes > MAX_WINDOW_BYTES;
	if (!err) {
		window->level = MIN(metadata->thinned.level, LENGTH(levels) - 1);
		window->thinned = metadata->thinned;
	}
}

static int open_store(const struct directory *directory, struct store **ret)
{
	return store_open(descriptor_path(directory->fd, NULL).text, ret, NULL);
}

static bool has_neighbour(const struct retention *retention, size_t index)
{
	const struct retained_window *windows = retention->windows.items;

	return (index && windows[index].stem - windows[index - 1].stem <= REPLACED_NEIGHBOUR_NS) ||
	       (index + 1 < retention->windows.count &&
		windows[index + 1].stem - windows[index].stem <= REPLACED_NEIGHBOUR_NS);
}

static int mark_replaced(struct retention *retention, const struct store *store)
{
	size_t count = retention->windows.count;
	CLEANUP(free) uint64_t *stems = calloc(count + 1, sizeof(*stems));
	CLEANUP(free) bool *is_replaced = calloc(count + 1, sizeof(*is_replaced));

	if (!stems || !is_replaced)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		stems[i] = retention->windows.items[i].stem;
	replaced_find(store, stems, count, is_replaced);
	for (size_t i = 0; i < count; i++) {
		struct retained_window *window = &retention->windows.items[i];
		/* The second sort is what a killed run left of a thinned window. */
		window->is_replaced = is_replaced[i] || (window->is_incomplete && has_neighbour(retention, i));
	}
	return 0;
}

/* Looks at the new windows whose names lie close together, and at those that retention_expire() must know of. */
static void look_at_new(struct retention *retention, const struct directory *directory, uint64_t oldest_kept_ns)
{
	CLEANUP(store_free) struct store *store = NULL;

	for (size_t i = 0; i < retention->windows.count; i++) {
		struct retained_window *window = &retention->windows.items[i];
		bool may_expire = window->stem < oldest_kept_ns && oldest_kept_ns - window->stem < spans_ns[0];
		if (window->is_known || !(may_expire || has_neighbour(retention, i)))
			continue;
		if (!store && open_store(directory, &store))
			return;
		learn(store, window);
	}
	if (store && mark_replaced(retention, store))
		retention->fingerprint = 0;
}

enum thinning_progress thinning_clear_replaced(struct retention *retention, const struct directory *directory,
					       uint64_t keep_ns)
{
	uint64_t now_ns = clock_wall_ns();

	look_at_new(retention, directory, keep_ns ? now_ns - MIN(now_ns, keep_ns) : 0);
	ARRAY_FOREACH(window, retention->windows)
		if (window->is_replaced && !retention->replaced_at_ns)
			retention->replaced_at_ns = now_ns;
	if (!retention->replaced_at_ns)
		return THINNING_DONE;
	if (now_ns - retention->replaced_at_ns < READER_PATIENCE_NS &&
	    lease_has_readers(directory->fd, retention->replaced_at_ns))
		return THINNING_WAITS;

	retention_delete_replaced(retention, directory->fd);
	return THINNING_DONE;
}

static void find_recent(struct planner *planner)
{
	uint64_t bytes = 0;

	planner->recent_stem = planner->now_ns;
	for (size_t i = planner->retention->windows.count; i--;) {
		const struct retained_window *window = &planner->retention->windows.items[i];
		if (window->stem > planner->now_ns)
			continue;
		bytes += window->bytes;
		if (bytes > planner->settings->max_bytes / 2)
			break;
		planner->recent_stem = window->stem;
		/* This one reaches into the recent time. */
		if (planner->now_ns - window->stem >= RECENT_NS)
			break;
	}
}

static bool awaits_push(const struct planner *planner, const struct retained_window *window)
{
	return lease_awaits_push(planner->directory->fd, window->stem);
}

/* The first window that awaits a push may be on its way, and so parts those that were sent from the others. */
static bool may_rewrite(const struct planner *planner, struct retained_window *window, const struct pass *pass)
{
	bool is_first = window == planner->retention->windows.items;

	if (window->stem == planner->retention->last_written ||
	    (pass->spares && window->stem >= planner->recent_stem && window->stem <= planner->now_ns))
		return false;
	learn(planner->store, window);
	if (window->is_stuck || window->level > pass->level)
		return false;
	/* Windows that were recorded in its time after the clock was set back would pass for replaced ones. */
	if (window->level && window + 1 < planner->retention->windows.items + planner->retention->windows.count &&
	    window[1].stem <= window->thinned.last_window_ns)
		return false;
	return !awaits_push(planner, window) || (!pass->spares && !is_first && awaits_push(planner, window - 1));
}

static struct thinning_level fit_level(const struct thinning_settings *settings, unsigned number)
{
	struct thinning_level level = levels[number];

	for (size_t i = 0;
	     i < LENGTH(spans_ns) && settings->keep_ns && level.span_ns > settings->keep_ns / SPANS_IN_KEEP; i++)
		level.span_ns = MIN(level.span_ns, spans_ns[i]);
	if (settings->max_bytes / LIMIT_BYTES_PER_STACK < levels[1].limits.stacks)
		level.limits.stacks =
			level.limits.stacks * (settings->max_bytes / LIMIT_BYTES_PER_STACK) / levels[1].limits.stacks;
	return level;
}

/* From `first` on, as many as can become one. Returns the window after them. */
static struct retained_window *gather(const struct planner *planner, struct retained_window *first,
				      const struct pass *pass, uint64_t span_ns, struct group *group)
{
	struct retained_window *window = first,
			       *end = planner->retention->windows.items + planner->retention->windows.count;

	while (window < end && window - first < MAX_GROUP_WINDOWS && window->stem / span_ns == first->stem / span_ns &&
	       may_rewrite(planner, window, pass) && !group_extend(group, window->stem))
		window++;
	return window;
}

static int rewrite(struct planner *planner, const struct group *group, const struct thinning_level *level,
		   unsigned number)
{
	CLEANUP(window_release) struct window window = { 0 };
	uint64_t first = group->stems.items[0], culprit = first, stem = 0;
	bool awaited_push = lease_awaits_push(planner->directory->fd, first);

	int err = group_thin(group, level, number, &window, &culprit);
	/* The push has come nearer meanwhile, so the plan may be out of date. */
	if (!err && awaited_push && !lease_awaits_push(planner->directory->fd, first - NS_PER_MS))
		return 0;

	int write_err = err ? 0 : publish_thinned(planner->directory, &window, planner->settings->gzip, &stem);
	if (write_err && write_err != -EEXIST)
		return write_err;
	if (err || write_err) {
		log_debug("cannot thin %s: %s", stem_path(culprit).text, strerror(-(err ?: write_err)));
		ARRAY_FOREACH(retained, planner->retention->windows)
			retained->is_stuck |= retained->stem == culprit;
		return err == -ENOMEM ? err : 0;
	}
	retention_note_added(planner->retention, planner->directory->fd, stem);
	return 0;
}

/* Returns 1 if it did any work, 0 if it found none, or an error. */
static int run_pass(struct planner *planner, const struct pass *pass)
{
	struct thinning_level level = fit_level(planner->settings, pass->level);
	struct retained_window *end = planner->retention->windows.items + planner->retention->windows.count;

	for (struct retained_window *first = planner->retention->windows.items; first < end;) {
		CLEANUP(group_release) struct group group = { .store = planner->store };
		bool is_alone = first + 1 == end || first[1].stem / level.span_ns != first->stem / level.span_ns;
		if (first->is_known && first->level == pass->level && is_alone) {
			first++;
			continue;
		}

		struct retained_window *next = gather(planner, first, pass, level.span_ns, &group);
		if (group.stems.count > 1 ||
		    (group.stems.count && first->level < pass->level && first->bytes > LEAST_WINDOW_BYTES))
			return rewrite(planner, &group, &level, pass->level) ?: 1;
		first = MAX(next, first + 1);
	}
	return 0;
}

enum thinning_progress thinning_step(struct retention *retention, const struct directory *directory,
				     const struct thinning_settings *settings)
{
	CLEANUP(store_free) struct store *store = NULL;
	struct planner planner = { retention, directory, settings, .now_ns = clock_wall_ns() };
	int done = 0;

	if (!settings->max_bytes || retention->total_bytes <= settings->max_bytes || open_store(directory, &store))
		return THINNING_DONE;
	planner.store = store;
	find_recent(&planner);

	for (size_t i = 0; i < LENGTH(passes) && !done; i++)
		done = run_pass(&planner, &passes[i]);
	if (done < 0 && done != retention->thinning_err)
		log_warning("cannot thin old windows: %s; they are deleted instead", strerror(-done));
	retention->thinning_err = MIN(done, 0);
	return done > 0 ? THINNING_HAS_MORE : THINNING_DONE;
}
