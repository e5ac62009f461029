#include "push/push.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/table.h"
#include "push/client.h"
#include "push/cursor.h"
#include "push/request.h"

#define POLL_NS (500 * NS_PER_MS)
#define FULL_LOOK_NS (30 * NS_PER_SECOND)
#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define LAST_PAUSE_NS (30 * NS_PER_SECOND)
#define MAX_RETRY_AFTER_NS (300 * NS_PER_SECOND)
#define REMINDER_NS (600 * NS_PER_SECOND)
#define MAX_AHEAD_NS (600 * NS_PER_SECOND)

struct pusher {
	const struct push_options *options;
	struct problem *problem;
	int stop_fd;
	struct store *store;
	struct push_client *client;
	struct push_cursor cursor;
	uint64_t next_request_ns;
	uint64_t outage_told_ns; /* 0 while the server answers */
	uint64_t expired_through, early_through;
	size_t delivered, refused, expired, early;
};

/* One window on its way. */
struct delivery {
	struct pusher *pusher;
	uint64_t stem;
	uint64_t requests;
	bool refused, halted;
};

static void pusher_release_cleanup(struct pusher *pusher)
{
	push_cursor_release(&pusher->cursor);
	push_client_free(pusher->client);
	store_free(pusher->store);
	close_cleanup(&pusher->stop_fd);
}

/* -EINTR if we are asked to stop. */
static int pause_until(const struct pusher *pusher, uint64_t deadline_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct timespec left = clock_to_timespec(MAX(deadline_ns, now_ns) - now_ns);
	return ppoll(&(struct pollfd){ .fd = pusher->stop_fd, .events = POLLIN }, 1, &left, NULL) > 0 ? -EINTR : 0;
}

static bool is_expired(const struct pusher *pusher, uint64_t stem)
{
	uint64_t now_ns = clock_wall_ns();
	return stem < now_ns && now_ns - stem > pusher->options->max_age_ns;
}

/* Partly random, so that a fleet does not come back all at once. */
static uint64_t spread(uint64_t pause_ns)
{
	uint64_t seed[] = { clock_monotonic_ns(), getpid() };
	return pause_ns / 2 + hash_bytes(seed, sizeof(seed)) % (pause_ns / 2);
}

static void tell_outage(struct pusher *pusher, const struct push_answer *answer)
{
	uint64_t now_ns = clock_monotonic_ns();
	if (answer->verdict != PUSH_TRY_AGAIN) {
		if (pusher->outage_told_ns)
			log_info("%s answers again", pusher->options->url);
		pusher->outage_told_ns = 0;
	} else if (!pusher->outage_told_ns || now_ns - pusher->outage_told_ns > REMINDER_NS) {
		pusher->outage_told_ns = now_ns;
		log_warning("cannot push to %s for now: %s; trying again", pusher->options->url, answer->reason.text);
	}
}

/* 0 once the server has taken or refused it. -ETIME if the window grew too old meanwhile. */
static int post_until_answered(struct delivery *delivery, const struct push_request *request, struct push_answer *ret)
{
	struct pusher *pusher = delivery->pusher;
	const struct push_options *options = pusher->options;
	uint64_t spacing_ns = request->unpacked_bytes * NS_PER_SECOND / options->bytes_per_second;
	uint64_t start_ns = clock_monotonic_ns();

	for (uint64_t pause_ns = FIRST_PAUSE_NS;; pause_ns = MIN(2 * pause_ns, LAST_PAUSE_NS)) {
		if (pause_until(pusher, pusher->next_request_ns))
			return -EINTR;
		if (is_expired(pusher, delivery->stem))
			return -ETIME;

		*ret = push_client_post(pusher->client, request->bytes, request->size);
		if (ret->verdict == PUSH_TRY_AGAIN && pause_until(pusher, 0))
			return -EINTR;

		uint64_t now_ns = clock_monotonic_ns();
		pusher->next_request_ns = now_ns + spacing_ns;
		if (ret->verdict == PUSH_TRY_AGAIN)
			pusher->next_request_ns += MAX(spread(pause_ns), MIN(ret->retry_after_ns, MAX_RETRY_AFTER_NS));

		bool gives_up = options->once && pusher->next_request_ns - start_ns > options->patience_ns;
		if (ret->verdict == PUSH_MISCONFIGURED || (ret->verdict == PUSH_TRY_AGAIN && gives_up))
			return problem_set(pusher->problem, -ECOMM, "cannot push to %s: %s. The next run resumes here",
					   options->url, ret->reason.text);

		tell_outage(pusher, ret);
		if (ret->verdict != PUSH_TRY_AGAIN)
			return 0;
	}
}

static int send_request(const struct push_request *request, void *context)
{
	struct delivery *delivery = context;
	struct pusher *pusher = delivery->pusher;
	uint64_t digest = hash_bytes(request->bytes, request->size) >> 1;
	delivery->requests++;
	if (push_cursor_was_answered(&pusher->cursor, digest))
		return 0;

	struct push_answer answer = { 0 };
	int err = post_until_answered(delivery, request, &answer);
	delivery->halted = err && err != -ETIME;
	if (err)
		return err;

	if (answer.verdict == PUSH_REFUSED) {
		delivery->refused = true;
		log_error("the server refused %s%s: %s", request->last && delivery->requests == 1 ? "" : "a part of ",
			  stem_path(delivery->stem).text, answer.reason.text);
	}
	return request->last ? 0 : push_cursor_note_answered(&pusher->cursor, digest);
}

static int push_window(struct pusher *pusher, uint64_t stem)
{
	struct delivery delivery = { .pusher = pusher, .stem = stem };
	struct problem cause = { "" };
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	int err = store_read_metadata(pusher->store, stem, &metadata, &cause)
			  ?: push_request_window(pusher->options, pusher->store, stem, metadata, send_request,
						 &delivery, &cause);
	if (delivery.halted)
		return err;

	if (err == -ETIME)
		problem_set(&cause, 0, "it grew older than --max-age before the server took it");
	else if (err == -ENOENT)
		problem_set(&cause, 0, "it was deleted first; raise the daemon's --keep or --max-size");
	else if (err && err != -EBADMSG && err != -EMSGSIZE)
		return problem_set(pusher->problem, err, "%s", cause.text[0] ? cause.text : strerror(-err));

	if (err)
		log_error("%s is not delivered whole: %s", stem_path(stem).text, cause.text);
	pusher->refused += err || delivery.refused;
	pusher->delivered += !err && !delivery.refused && delivery.requests;
	return push_cursor_settle(&pusher->cursor, stem, clock_wall_ns());
}

/* They are not settled, so a run with a longer --max-age can still send them, until a later window is. */
static size_t pass_expired(struct pusher *pusher, const uint64_t *stems, size_t count)
{
	size_t passed = 0, untold = 0;
	uint64_t first = 0;
	for (; passed < count && is_expired(pusher, stems[passed]); passed++) {
		if (stems[passed] <= pusher->expired_through || push_cursor_is_settled(&pusher->cursor, stems[passed]))
			continue;
		first = first ?: stems[passed];
		pusher->expired_through = stems[passed];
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

static void hold_early(struct pusher *pusher, uint64_t stem)
{
	if (stem <= pusher->early_through)
		return;
	if (!pusher->early++)
		log_warning("%s lies in the future, and waits for its time; check the clock", stem_path(stem).text);
	pusher->early_through = stem;
}

static int push_pending(struct pusher *pusher)
{
	const struct profile_filter *filter = &pusher->options->filter;
	push_cursor_follow_clock(&pusher->cursor, clock_wall_ns());

	store_stems stems = { 0 };
	int err = store_list(pusher->store, MAX(pusher->cursor.through, filter->since_ns), filter->until_ns, &stems,
			     pusher->problem);
	/* The daemon makes a removed directory again. */
	if (err == -ENOENT && !pusher->options->once)
		err = 0;

	for (size_t i = 0; !err && i < stems.count; i++) {
		i += pass_expired(pusher, stems.items + i, stems.count - i);
		if (i == stems.count || push_cursor_is_settled(&pusher->cursor, stems.items[i]))
			continue;
		if (stems.items[i] > clock_wall_ns() + MAX_AHEAD_NS)
			hold_early(pusher, stems.items[i]);
		else
			err = push_window(pusher, stems.items[i]);
	}
	free(stems.items);
	return err;
}

static int follow(struct pusher *pusher)
{
	uint64_t looked_ns = 0, last = 0, before_last = 0;
	for (;;) {
		/* A second look after each change, because file times are coarse. */
		uint64_t fingerprint = store_fingerprint(pusher->store);
		if (fingerprint != last || last != before_last || clock_monotonic_ns() - looked_ns > FULL_LOOK_NS) {
			looked_ns = clock_monotonic_ns();
			int err = push_pending(pusher);
			if (err)
				return err;
		}
		before_last = last;
		last = fingerprint;
		if (pause_until(pusher, clock_monotonic_ns() + POLL_NS))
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
		.stop_fd = open_stop_fd(),
	};
	if (pusher.stop_fd < 0)
		return -errno;

	uint64_t latest;
	int err = push_client_new(options, pusher.stop_fd, &pusher.client, problem)
			  ?: store_open(options->directory, &pusher.store, problem);
	if (!err && options->once)
		err = store_find_latest(pusher.store, &latest, problem);
	err = err ?: push_cursor_open(&pusher.cursor, options, problem);
	if (err)
		return err;

	log_info("pushing %s to %s; the cursor is %s", options->directory, options->url, pusher.cursor.path);
	return conclude(&pusher, options->once ? push_pending(&pusher) : follow(&pusher));
}
