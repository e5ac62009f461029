#include "push/push.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/table.h"
#include "push/sender.h"
#include "store/lease.h"
#include "store/replaced.h"

#define POLL_NS (500 * NS_PER_MS)
#define FULL_LOOK_NS (30 * NS_PER_SECOND)
#define MAX_AHEAD_NS (600 * NS_PER_SECOND)
#define MAX_DELAY_NS (45 * NS_PER_SECOND)

const struct push_protocol_info push_protocols[PUSH_PROTOCOL_COUNT] = {
	[PUSH_PYROSCOPE] = { "pyroscope", "/push.v1.PusherService/Push", "application/proto",
			     "Connect-Protocol-Version: 1", "give Pyroscope's address, such as http://pyroscope:4040" },
	[PUSH_OTLP] = { "otlp", "/v1development/profiles", "application/x-protobuf", "Content-Encoding: gzip",
			"give the address of an OTLP/HTTP receiver that takes profiles, such as http://collector:4318" },
};

/* One profile directory. */
struct source {
	char *path;
	struct push_cursor cursor;
	int lease_fd;
	uint64_t expired_through, early_through;
	/* The window that was next when the directory changed, or 0. */
	uint64_t next_stem;
};

struct pusher {
	const struct push_options *options;
	struct problem *problem;
	struct sender sender;
	ARRAY(struct source) sources;
	/* Some window waits for its host's turn. */
	bool has_delayed;
	size_t delivered, refused, expired, early;
};

static void pusher_release_cleanup(struct pusher *pusher)
{
	ARRAY_FOREACH(source, pusher->sources) {
		push_cursor_release(&source->cursor);
		close_cleanup(&source->lease_fd);
		free(source->path);
	}
	free(pusher->sources.items);
	push_client_free(pusher->sender.client);
	close_cleanup(&pusher->sender.stop_fd);
}

/* Every host ends its windows on the minute, and the server limits a tenant's bursts. */
static bool awaits_turn(const struct metadata *metadata)
{
	const char *host = metadata->host ?: "";
	uint64_t delay_ns =
		hash_bytes(host, strlen(host)) % (MIN(metadata_length_ns(metadata) / 4 * 3, MAX_DELAY_NS) + 1);
	uint64_t now_ns = clock_wall_ns();

	return now_ns >= metadata->end_ns && now_ns - metadata->end_ns < delay_ns;
}

/* A thinned window is known by the windows that it was made from, since those may have been sent. */
static int settle(struct source *source, uint64_t stem, const struct metadata *metadata)
{
	uint64_t stems[] = { stem, metadata ? metadata->thinned.first_window_ns : 0,
			     metadata ? metadata->thinned.last_window_ns : 0 };

	return push_cursor_settle(&source->cursor, stems, stems[1] ? LENGTH(stems) : 1, clock_wall_ns());
}

/* -EALREADY if there is nothing to send, and -EAGAIN if it is too soon. The store is closed again before anything is
 * sent, so that an outage holds up no thinning. */
static int prepare(const struct pusher *pusher, const struct source *source, uint64_t stem,
		   struct metadata **ret_metadata, struct push_requests *requests, struct problem *cause)
{
	CLEANUP(store_free) struct store *store = NULL;
	bool is_settled = push_cursor_is_settled(&source->cursor, stem);

	int err = store_open(source->path, &store, cause) ?: store_read_metadata(store, stem, ret_metadata, cause);
	if (err)
		return is_settled ? -EALREADY : err;

	const struct thinned_metadata *thinned = &(*ret_metadata)->thinned;
	if (thinned->level ? push_cursor_is_settled(&source->cursor, thinned->last_window_ns) : is_settled)
		return -EALREADY;
	if (thinned->level && push_cursor_is_settled(&source->cursor, thinned->first_window_ns))
		return problem_set(
			cause, -EBADMSG,
			"it was thinned together with windows that were sent already; raise the daemon's --max-size");
	if (!pusher->options->once && awaits_turn(*ret_metadata))
		return -EAGAIN;
	return push_requests_make(pusher->options, store, stem, *ret_metadata, requests, cause);
}

static int push_window(struct pusher *pusher, struct source *source, uint64_t stem)
{
	CLEANUP(push_requests_release) struct push_requests requests = { 0 };
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	struct problem cause = { "" };

	int err = prepare(pusher, source, stem, &metadata, &requests, &cause);
	if (err == -EALREADY || err == -EAGAIN || err == -ENOENT)
		return err == -EALREADY ? 0 : err;
	if (err && err != -EBADMSG)
		return problem_set(pusher->problem, err, "%s", cause.text[0] ? cause.text : strerror(-err));

	int outcome = err ? 0 : sender_send(&pusher->sender, &source->cursor, stem, &requests, pusher->problem);
	if (outcome == -ETIME)
		err = problem_set(&cause, outcome, "it grew older than --max-age before the server took it");
	else if (outcome < 0)
		return outcome;
	else if (!err && requests.is_incomplete)
		err = problem_set(&cause, -EMSGSIZE, "a single stack is larger than --max-request-size");

	if (err)
		log_error("%s is not delivered whole: %s", stem_path(stem).text, cause.text);
	pusher->refused += err || outcome;
	pusher->delivered += !err && !outcome && requests.list.count;
	return settle(source, stem, metadata);
}

/* They are not settled, so a run with a longer --max-age can still send them, until a later window is. */
static size_t pass_expired(struct pusher *pusher, struct source *source, const uint64_t *stems, size_t count)
{
	size_t passed = 0, untold = 0;
	uint64_t first = 0;
	for (; passed < count && sender_is_too_old(&pusher->sender, stems[passed]); passed++) {
		if (stems[passed] <= source->expired_through || push_cursor_is_settled(&source->cursor, stems[passed]))
			continue;
		first = first ?: stems[passed];
		source->expired_through = stems[passed];
		untold++;
	}
	if (untold)
		log_warning(
			"skipping %zu %s from %s on: older than %s, which the server refuses; if yours does not, raise --max-age",
			untold, untold == 1 ? "window" : "windows", stem_path(first).text,
			units_duration(pusher->options->max_age_ns).text);
	pusher->expired += untold;
	return passed;
}

static void hold_early(struct pusher *pusher, struct source *source, uint64_t stem)
{
	if (stem <= source->early_through)
		return;
	if (!pusher->early++)
		log_warning("%s lies in the future, and waits for its time; check the clock", stem_path(stem).text);
	source->early_through = stem;
}

/* stems may be NULL. */
static int look(const struct pusher *pusher, const struct source *source, uint64_t *ret_fingerprint, store_stems *stems)
{
	const struct profile_filter *filter = &pusher->options->filter;
	CLEANUP(store_free) struct store *store = NULL;

	int err = store_open(source->path, &store, pusher->problem);
	*ret_fingerprint = err ? 0 : store_fingerprint(store);
	return err || !stems ? err
			     : store_list(store, MAX(source->cursor.through, filter->since_ns), filter->until_ns, stems,
					  pusher->problem);
}

static void note_deletions(struct pusher *pusher, struct source *source, const store_stems *stems)
{
	uint64_t stem = TAKE_OR(source->next_stem, 0);

	if (!stem || (stems->count && stems->items[0] <= stem + REPLACED_NEIGHBOUR_NS))
		return;
	log_error(
		"%s and perhaps later windows are not delivered: they were deleted first; raise the daemon's --keep or --max-size",
		stem_path(stem).text);
	pusher->refused++;
}

/* -ESTALE if the directory has changed, since windows that were listed may then have been thinned. */
static int push_listed(struct pusher *pusher, struct source *source)
{
	uint64_t listed = 0, fingerprint = 0;
	store_stems stems = { 0 };
	bool has_sent = false;

	push_cursor_follow_clock(&source->cursor, clock_wall_ns());
	int err = look(pusher, source, &listed, &stems);
	note_deletions(pusher, source, &stems);
	for (size_t i = 0; !err && i < stems.count; i++) {
		i += pass_expired(pusher, source, stems.items + i, stems.count - i);
		if (i == stems.count)
			break;

		uint64_t stem = stems.items[i];
		/* One before `through` reaches past it, so it may be a thinned one with windows that are not settled.
		 */
		if (stem > source->cursor.through && push_cursor_is_settled(&source->cursor, stem))
			continue;
		if (stem > clock_wall_ns() + MAX_AHEAD_NS) {
			hold_early(pusher, source, stem);
			continue;
		}
		lease_for_pushing(source->lease_fd, stem);
		size_t handled = pusher->delivered + pusher->refused;
		bool has_changed = has_sent && (look(pusher, source, &fingerprint, NULL) || fingerprint != listed);
		err = has_changed ? -ENOENT : push_window(pusher, source, stem);
		has_sent |= pusher->delivered + pusher->refused != handled;
		if (err == -ENOENT) {
			source->next_stem = stem;
			err = -ESTALE;
		}
	}
	if (!err && stems.count)
		lease_for_pushing(source->lease_fd,
				  MIN(stems.items[stems.count - 1], clock_wall_ns()) + REPLACED_NEIGHBOUR_NS);
	free(stems.items);
	return err;
}

static int push_pending(struct pusher *pusher)
{
	pusher->has_delayed = false;
	ARRAY_FOREACH(source, pusher->sources) {
		int err = -ESTALE;
		while (err == -ESTALE)
			err = sender_pause(&pusher->sender, 0) ?: push_listed(pusher, source);
		pusher->has_delayed |= err == -EAGAIN;
		/* The daemon makes a removed directory again. */
		if (err && err != -EAGAIN && (err != -ENOENT || pusher->options->once))
			return err;
	}
	return 0;
}

static int add_source(struct pusher *pusher, const char *path)
{
	const struct push_options *options = pusher->options;

	ARRAY_FOREACH(source, pusher->sources)
		if (strcmp(source->path, path) == 0)
			return 0;
	if (ARRAY_PUSH(pusher->sources, (struct source){ .lease_fd = -1 }))
		return -ENOMEM;

	struct source *source = &pusher->sources.items[pusher->sources.count - 1];
	source->path = strdup(path);
	int err = source->path ? push_cursor_open(&source->cursor, options, path, pusher->problem) : -ENOMEM;
	if (err)
		return err;
	source->lease_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	lease_for_pushing(source->lease_fd, source->cursor.through);
	log_info("pushing %s to %s; the cursor is %s", path, options->url, source->cursor.path);
	return 0;
}

/* A folder that was empty at the start is a source itself, and must then leave the hosts that appear in it alone. */
static void drop_folders(struct pusher *pusher, const struct store *store)
{
	for (size_t i = pusher->sources.count; i--;) {
		struct source *source = &pusher->sources.items[i];
		bool is_found = false;
		for (size_t j = 0; j < store_directory_count(store) && !is_found; j++)
			is_found = strcmp(store_directory(store, j), source->path) == 0;
		if (is_found)
			continue;
		push_cursor_release(&source->cursor);
		close_cleanup(&source->lease_fd);
		free(source->path);
		*source = pusher->sources.items[--pusher->sources.count];
	}
}

static int find_sources(struct pusher *pusher, uint64_t *ret_fingerprint)
{
	const struct push_options *options = pusher->options;
	CLEANUP(store_free) struct store *store = NULL;
	uint64_t latest;

	int err = store_open_all(options->directories, options->directory_count, &store, pusher->problem);
	if (!err && options->once)
		err = store_find_latest(store, &latest, pusher->problem);
	if (err)
		return err;
	*ret_fingerprint = store_fingerprint(store);
	drop_folders(pusher, store);
	for (size_t i = 0; !err && i < store_directory_count(store); i++)
		err = add_source(pusher, store_directory(store, i));
	return err;
}

static int follow(struct pusher *pusher)
{
	uint64_t looked_ns = 0, last = 0, before_last = 0;
	for (;;) {
		uint64_t fingerprint = 0;
		int err = find_sources(pusher, &fingerprint);
		/* A second look after each change, because file times are coarse. */
		if (!err && (fingerprint != last || last != before_last || pusher->has_delayed ||
			     clock_monotonic_ns() - looked_ns > FULL_LOOK_NS)) {
			looked_ns = clock_monotonic_ns();
			err = push_pending(pusher);
		}
		if (err && err != -ENOENT)
			return err;
		before_last = last;
		last = fingerprint;
		if (sender_pause(&pusher->sender, clock_monotonic_ns() + POLL_NS))
			return -EINTR;
	}
}

static int open_stop_fd(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int conclude(const struct pusher *pusher, int err)
{
	log_info("windows delivered: %zu; refused or damaged: %zu; too old: %zu", pusher->delivered, pusher->refused,
		 pusher->expired);
	if (!pusher->options->once)
		return err == -EINTR ? 0 : err;
	if (err == -EINTR)
		return problem_set(pusher->problem, err, "stopped; the next run resumes here");
	if (!err && (pusher->refused || pusher->early || (pusher->expired && !pusher->delivered)))
		return problem_set(pusher->problem, -EIO, "not every window was delivered");
	return err;
}

int push_run(const struct push_options *options, struct problem *problem)
{
	CLEANUP(pusher_release)
	struct pusher pusher = {
		.options = options,
		.problem = problem,
		.sender = { .options = options, .stop_fd = open_stop_fd() },
	};
	if (pusher.sender.stop_fd < 0)
		return -errno;

	int err = push_client_new(options, pusher.sender.stop_fd, &pusher.sender.client, problem)
			  ?: find_sources(&pusher, &(uint64_t){ 0 });
	return err ?: conclude(&pusher, options->once ? push_pending(&pusher) : follow(&pusher));
}
