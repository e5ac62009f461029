#include "store/event_reader.h"

#include <string.h>

#include "analysis/activity/activity.h"
#include "base/file.h"
#include "base/thread.h"
#include "events/excerpt.h"
#include "events/merge.h"
#include "store/listing.h"

#define MAX_WARNINGS 5
/* How far the list may outgrow the longest that are wanted before it is cut back. */
#define LONGEST_SLACK 4

#define MAX_THREADS 8
#define FIND_ENDS_NS (300 * NS_PER_SECOND)

/* One window, which a thread of its own decodes. */
struct decoding {
	const struct store *store;
	uint64_t stem;
	struct event_query query;
	struct event_coverage nothing;
	struct events *events;
	struct problem cause;
	int err;
	bool has_thread;
	pthread_t thread;
};

struct reading {
	const struct event_selection *selection;
	struct event_query query;
	struct events *into;
	size_t damaged;
	/* A ring. The windows are added in their order, as each is done. */
	struct decoding decodings[MAX_THREADS];
	size_t threads, started, added;
};

static int explain(const struct store *store, uint64_t stem, int err, const char *cause, struct problem *problem)
{
	return problem_set(problem, err, "cannot read %s/%s%s: %s", store_directory(store, store_directory_of(stem)),
			   stem_path(stem).text, stem_suffix(STEM_EVENTS), cause ?: strerror(-err));
}

int store_read_event_file(const struct store *store, uint64_t stem, struct event_file *ret, struct problem *problem)
{
	struct stem_name name = stem_file_name(stem, KIND_UNKNOWN, STEM_EVENTS);
	struct stat status = { 0 };
	CLEANUP(close)
	int directory_fd = open(store_directory(store, store_directory_of(stem)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(close) int day_fd = directory_fd < 0 ? -errno : listing_open_day(directory_fd, stem);
	CLEANUP(close) int fd = day_fd < 0 ? day_fd : file_open_regular(day_fd, name.text, O_NOFOLLOW, &status);

	if (fd == -ENOENT)
		return problem_set(problem, -ENODATA, "the window has no events");
	if (fd == FILE_NOT_REGULAR || fd == -ELOOP || (uint64_t)status.st_size > EVENT_FILE_MAX_BYTES)
		return explain(store, stem, -EBADMSG, "it is not a file that ebprofd wrote", problem);
	if (fd < 0)
		return explain(store, stem, fd, NULL, problem);

	CLEANUP(free) uint8_t *bytes = malloc(status.st_size + 1);
	if (!bytes)
		return explain(store, stem, -ENOMEM, NULL, problem);
	ssize_t size = read(fd, bytes, status.st_size);
	if (size < 0)
		return explain(store, stem, -EBADMSG, strerror(errno), problem);
	*ret = (struct event_file){ TAKE(bytes), size };
	return 0;
}

static int overrule(struct profile *profile, const struct profile_filter *filter)
{
	return filter->idle_in || filter->busy_in ? activity_overrule(profile, filter->idle_in, filter->busy_in) : 0;
}

static int decode_window(const struct store *store, uint64_t stem, const struct event_query *query, struct events *into,
			 struct problem *problem)
{
	CLEANUP(event_file_release) struct event_file file = { 0 };
	struct problem cause;

	int err = store_read_event_file(store, stem, &file, problem);
	if (err)
		return err;
	err = event_file_decode(&file, query, into, &cause);
	return err ? explain(store, stem, err, cause.text, problem) : 0;
}

int store_read_events_of(const struct store *store, uint64_t stem, enum kind kind, struct events **ret)
{
	struct event_query query = { .types = excerpt_event_types(kind) };
	CLEANUP(events_free) struct events *events = NULL;
	struct problem cause = { "" };

	if (!query.types)
		return -ENODATA;
	int err = events_new(&events) ?: decode_window(store, stem, &query, events, &cause) ?: events_finish(events);
	if (!err)
		*ret = TAKE(events);
	else if (err != -ENODATA && err != -ENOMEM)
		log_warning("%s; that window's events are left out", cause.text);
	return err && err != -ENOMEM ? -ENODATA : err;
}

int store_cut_exactly(const struct store *store, uint64_t stem, struct profile *profile, uint64_t since_ns,
		      uint64_t until_ns)
{
	const struct description *window = profile_description(profile);
	uint64_t from_ns = since_ns < window->start_ns + PERIOD_SLACK_NS ? window->start_ns : since_ns;
	uint64_t to_ns = !until_ns || until_ns + PERIOD_SLACK_NS > window->end_ns ? window->end_ns : until_ns;
	CLEANUP(events_free) struct events *events = NULL;

	if ((from_ns == window->start_ns && to_ns == window->end_ns) || from_ns + PERIOD_SLACK_NS > window->end_ns ||
	    to_ns < window->start_ns + PERIOD_SLACK_NS)
		return 0;

	int err = store_read_events_of(store, stem, window->kind, &events)
			  ?: excerpt_cut(profile, events, from_ns, to_ns);
	return err == -ENODATA ? 0 : err ?: 1;
}

/* What is shorter than the longest so far need not be read from later windows. A later piece of a wait is longer than
 * the earlier one, so the pieces that are kept still find their ends. */
static int raise_minimum(struct reading *reading)
{
	size_t wanted = reading->selection->longest;

	if (!wanted || reading->into->list.count / LONGEST_SLACK <= wanted)
		return 0;
	if (events_finish(reading->into))
		return -ENOMEM;

	/* Some may turn out to lie outside the range, once their idle parts are taken off. */
	int64_t threshold_ns = events_keep_longest(reading->into, 2 * wanted);
	if (threshold_ns < 0)
		return (int)threshold_ns;
	reading->query.min_ns = MAX(reading->query.min_ns, (uint64_t)threshold_ns);
	return 0;
}

static void *decode(void *context)
{
	struct decoding *window = context;

	window->err = decode_window(window->store, window->stem, &window->query, window->events, &window->cause);
	return NULL;
}

/* Waits for the oldest window that is being decoded. It is added unless `err` tells of an earlier failure. */
static int add_oldest(struct reading *reading, int err, struct problem *problem)
{
	const struct event_selection *selection = reading->selection;
	struct decoding *window = &reading->decodings[reading->added++ % MAX_THREADS];

	if (window->has_thread)
		pthread_join(window->thread, NULL);
	CLEANUP(events_free) struct events *events = window->events;
	if (err)
		return err;
	if (reading->query.until_ns && window->nothing.start_ns >= reading->query.until_ns) {
		if (window->err)
			return 0;
		events->coverage.count = 0;
	}
	if (window->err == -EBADMSG && reading->damaged++ < MAX_WARNINGS)
		log_warning("%s; that window's events are left out", window->cause.text);
	if (window->err == -EBADMSG || window->err == -ENODATA)
		return ARRAY_PUSH(reading->into->coverage, window->nothing);
	if (window->err)
		return problem_set(problem, window->err, "%s", window->cause.text);

	if (events_merge(reading->into, events, selection->filter, overrule) || raise_minimum(reading))
		return problem_set(problem, -ENOMEM, "out of memory; choose a shorter period");
	return selection->after_window ? selection->after_window(reading->into, selection->context, problem) : 0;
}

static int start_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
			struct problem *problem)
{
	struct reading *reading = context;
	struct decoding *window = &reading->decodings[reading->started % MAX_THREADS];

	*window = (struct decoding){ store, stem, reading->query,
				     .nothing = { .start_ns = metadata->start_ns, .end_ns = metadata->end_ns } };
	if (events_new(&window->events))
		return -ENOMEM;
	description_set_text(profile_edit_description(window->events->profile)->host, metadata->host);
	/* The first window usually raises the minimum, which spares the others most of their work. */
	bool is_alone = !reading->started && reading->selection->longest;
	window->has_thread = !is_alone && !thread_start(&window->thread, "events", decode, window);
	if (!window->has_thread)
		decode(window);
	reading->started++;
	return is_alone || reading->started - reading->added == reading->threads ? add_oldest(reading, 0, problem) : 0;
}

static int start_later_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
			      struct problem *problem)
{
	const struct reading *reading = context;
	return metadata->start_ns < reading->query.until_ns ? 0 : start_window(store, stem, metadata, context, problem);
}

int store_read_events(const struct store *store, const struct event_selection *selection, struct events *into,
		      struct problem *problem)
{
	struct reading reading = { .selection = selection,
				   .query = selection->query,
				   .into = into,
				   .threads = MIN(thread_usable_cpus(MAX_THREADS) + 1, (size_t)MAX_THREADS) };
	struct event_query *query = &reading.query;
	const struct profile_filter *filter = selection->filter;

	if (filter) {
		query->since_ns = MAX(query->since_ns, filter->since_ns);
		query->until_ns = MIN(query->until_ns ?: filter->until_ns, filter->until_ns ?: query->until_ns);
	}
	struct event_query range = *query;
	if (selection->takes_whole_windows)
		query->since_ns = query->until_ns = 0;

	int err = store_visit(store, KIND_UNKNOWN, range.since_ns, range.until_ns, start_window, &reading, problem);
	while (reading.added < reading.started)
		err = add_oldest(&reading, err, problem);
	if (!err && selection->finds_ends && query->until_ns && query->until_ns < UINT64_MAX - FIND_ENDS_NS &&
	    store_visit(store, KIND_UNKNOWN, query->until_ns, query->until_ns + FIND_ENDS_NS, start_later_window,
			&reading, NULL) == -ENOMEM)
		err = problem_set(problem, -ENOMEM, "out of memory");
	while (reading.added < reading.started)
		err = add_oldest(&reading, err, problem);
	if (reading.damaged > MAX_WARNINGS)
		log_warning("the events of %zu windows are damaged in all", reading.damaged);
	return err;
}
