/* The next N seconds as pprof: the daemon ends a window now and another N seconds later, and those between are summed.
 */
#include <string.h>

#include "format/format.h"
#include "serve/routes.h"
#include "store/control.h"

#define CPU_PATH "profile"
#define DEFAULT_RECORDING_NS (30 * NS_PER_SECOND)
#define SHORTEST_RECORDING_NS NS_PER_SECOND
#define CUT_TIMEOUT_NS (5 * NS_PER_SECOND)
#define CUT_RETRY_NS (100 * NS_PER_MS)
#define WINDOW_TIMEOUT_NS (15 * NS_PER_SECOND)
#define WINDOW_POLL_NS (10 * NS_PER_MS)
/* A second cut that comes later than this is trimmed, to the end of the second in which it was due. */
#define CUT_TOLERANCE_NS (25 * NS_PER_MS)

static const char *path_of(enum kind kind)
{
	return kind == KIND_CPU ? CPU_PATH : kind_info(kind)->name;
}

int serve_pprof_index(struct request *request)
{
	fputs("Each path records the next ?seconds=N (default 30), if ebprofd runs with that kind.\n\n", request->body);
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++)
		fprintf(request->body, SERVE_PPROF_PATH "%-8s  kind=%-7s %s\n", path_of(kind), kind_info(kind)->name,
			kind_info(kind)->title);
	return 0;
}

static int read_call(struct request *request, struct query *query, uint64_t *length_ns)
{
	const char *name = request->path + strlen(SERVE_PPROF_PATH);
	enum kind kind = strcmp(name, CPU_PATH) == 0 ? KIND_CPU : kind_find(name);

	if (kind == KIND_UNKNOWN)
		return problem_set(&request->problem, -ENOENT, "no such profile; " SERVE_PPROF_PATH " lists them");

	int err = request_read_query(request, query);
	if (!err)
		err = request_duration(request, "seconds", length_ns);
	if (err)
		return err;

	if (request_argument(request, "kind") && query->kind != kind)
		return problem_set(&request->problem, -EINVAL, "the path gives the kind: use " SERVE_PPROF_PATH "%s",
				   path_of(query->kind));
	if (query->filter.since_ns || query->filter.until_ns || query_is_diff(query))
		return problem_set(&request->problem, -EINVAL,
				   "this path records from now; /profile.pb.gz gives the past");
	if (*length_ns < SHORTEST_RECORDING_NS || *length_ns > LIMIT_RECORDING_NS)
		return problem_set(&request->problem, -EINVAL,
				   "seconds must be from 1 to %d; /profile.pb.gz gives longer ranges",
				   (int)(LIMIT_RECORDING_NS / NS_PER_SECOND));
	query->kind = kind;
	return 0;
}

/* Windows are written in order, so once one reaches the cut, all before it are there. NULL until then. */
static struct metadata *window_reaching(const struct store *store, uint64_t cut_ns)
{
	struct metadata *metadata = NULL;
	store_stems stems = { 0 };

	if (!store_list(store, cut_ns - 1, cut_ns + NS_PER_MS, &stems, NULL))
		for (size_t i = stems.count; i > 0 && !metadata; i--)
			if (!store_read_metadata(store, stems.items[i - 1], &metadata, NULL) &&
			    metadata->end_ns < cut_ns)
				metadata_free(TAKE(metadata));
	free(stems.items);
	return metadata;
}

/* 0 once the window is there and has the kind; -EINPROGRESS if it has not come by the monotonic deadline. */
static int await_window(struct request *request, enum kind kind, uint64_t cut_ns, uint64_t deadline_ns)
{
	for (;;) {
		CLEANUP(metadata_free) struct metadata *metadata = window_reaching(request->store, cut_ns);
		if (metadata && !metadata->kinds[kind].is_on)
			return problem_set(&request->problem, -ENODATA,
					   "ebprofd does not record %s; start it with --%s", kind_info(kind)->name,
					   kind_info(kind)->name);
		if (metadata)
			return 0;

		uint64_t now_ns = clock_monotonic_ns();
		if (now_ns >= deadline_ns)
			return -EINPROGRESS;
		int err = request_wait(request, MIN(now_ns + WINDOW_POLL_NS, deadline_ns));
		if (err)
			return err;
	}
}

/* Another reader of the directory may have used up the daemon's patience, and the time waited should not be wasted. */
static int cut_patiently(struct request *request, uint64_t *ret_cut_ns)
{
	uint64_t deadline_ns = clock_monotonic_ns() + CUT_TIMEOUT_NS;

	for (;;) {
		int err = control_request_cut(store_directory(request->store, 0), CUT_TIMEOUT_NS, ret_cut_ns,
					      &request->problem);
		if (err != -EAGAIN || clock_monotonic_ns() >= deadline_ns)
			return err;
		err = request_wait(request, clock_monotonic_ns() + CUT_RETRY_NS);
		if (err)
			return err;
	}
}

/* Sets the filter's range to what was recorded. */
static int record(struct request *request, struct query *query, uint64_t length_ns)
{
	uint64_t start_ns, end_ns;

	if (store_directory_count(request->store) > 1)
		return problem_set(
			&request->problem, -EINVAL,
			"several directories are served, so nothing can be recorded now; ask for a past range with since");
	int err = control_request_cut(store_directory(request->store, 0), CUT_TIMEOUT_NS, &start_ns, &request->problem);
	if (err)
		return err;

	uint64_t wall_ns = clock_wall_ns();
	uint64_t elapsed_ns = wall_ns > start_ns ? MIN(wall_ns - start_ns, length_ns) : 0;
	uint64_t due_ns = clock_monotonic_ns() - elapsed_ns + length_ns;
	err = await_window(request, query->kind, start_ns, MIN(due_ns, clock_monotonic_ns() + WINDOW_TIMEOUT_NS));
	if (!err || err == -EINPROGRESS)
		err = request_wait(request, due_ns);
	if (!err)
		err = cut_patiently(request, &end_ns);
	if (!err)
		err = await_window(request, query->kind, end_ns, clock_monotonic_ns() + WINDOW_TIMEOUT_NS);
	if (err == -EINPROGRESS)
		return problem_set(&request->problem, -ETIMEDOUT,
				   "ebprofd has not written the window; see its log and its disk");
	if (err)
		return err;
	if (end_ns <= start_ns)
		return problem_set(&request->problem, -EBUSY, "the clock was set back during the recording; try again");

	query->filter.since_ns = start_ns;
	query->filter.until_ns = end_ns > start_ns + length_ns + CUT_TOLERANCE_NS ? start_ns + length_ns : end_ns;
	return 0;
}

int serve_pprof(struct request *request)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	uint64_t length_ns = DEFAULT_RECORDING_NS;
	struct query query = { 0 };

	int err = read_call(request, &query, &length_ns);
	if (err)
		return err;
	if (!limits_begin_recording(request->limits, clock_monotonic_ns()))
		return problem_set(&request->problem, -EAGAIN,
				   "too many recordings; start at most one a second, and %d at once", LIMIT_RECORDINGS);
	err = record(request, &query, length_ns);
	limits_end_recording(request->limits);
	if (err)
		return err;

	query.filter.drop_time = true;
	err = request_sum(request, query.kind, &query.filter, &profile);
	return err ? err : format_write(format_find(".pb.gz"), profile, request->body);
}
