#include "serve/request.h"

#include <poll.h>
#include <string.h>

#include "cli/moment.h"
#include "render/text/no_match.h"

#define TURN_POLL_NS (10 * NS_PER_MS)

struct reading {
	struct request *request;
	struct query *query;
	int err;
};

const char *request_argument(const struct request *request, const char *key)
{
	const char *value = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, key);
	return value && value[0] ? value : NULL;
}

int request_duration(struct request *request, const char *key, uint64_t *value_ns)
{
	const char *text = request_argument(request, key);

	if (text && units_parse_duration(text, value_ns))
		return problem_set(&request->problem, -EINVAL, "%s: '%s' is not a length of time; write 30 or 2m", key,
				   text);
	return 0;
}

static int read_range(struct request *request, const char *since_key, const char *until_key, uint64_t *since_ns,
		      uint64_t *until_ns)
{
	const char *keys[] = { since_key, until_key };
	uint64_t *ends[] = { since_ns, until_ns };
	uint64_t now_ns = clock_wall_ns();

	for (size_t i = 0; i < LENGTH(keys); i++) {
		const char *text = request_argument(request, keys[i]);
		if (text && moment_parse(text, i ? period_second_after(now_ns) : period_second_before(now_ns), ends[i]))
			return problem_set(&request->problem, -EINVAL, "%s: '%s' is not a time; write " MOMENT_FORMS,
					   keys[i], text);
	}
	if (*until_ns && *since_ns >= *until_ns)
		return problem_set(&request->problem, -EINVAL, "%s must be earlier than %s", since_key, until_key);
	*until_ns = period_default_end(*since_ns, *until_ns, now_ns);
	return 0;
}

static int add_filter(struct query *query, const char *text, struct problem *problem)
{
	size_t index = query->filter.where_count;
	struct problem cause;

	if (index == REQUEST_MAX_FILTERS)
		return problem_set(problem, -EINVAL, "where: give at most %d", REQUEST_MAX_FILTERS);
	if (condition_parse(text, true, &query->where[index], &cause))
		return problem_set(problem, -EINVAL, "where: '%s': %s", text, cause.text);
	query->where_texts[query->filter.where_count++] = text;
	return 0;
}

/* An argument that is passed over would give a profile other than the one asked for. */
static enum MHD_Result read_argument(void *context, UNUSED enum MHD_ValueKind kind, const char *key, const char *value)
{
	static const char *const known[] = { "kind",       "since",    "until",     "base_since",
					     "base_until", "group_by", "hide_idle", "against",
					     "stack_by",   "seconds",  "" };
	struct reading *reading = context;

	for (size_t i = 0; i < LENGTH(known); i++)
		if (strcmp(key, known[i]) == 0)
			return MHD_YES;
	if (strcmp(key, "where") == 0)
		reading->err = add_filter(reading->query, value ? value : "", &reading->request->problem);
	else
		reading->err = problem_set(
			&reading->request->problem, -EINVAL,
			"unknown argument '%s'; there are kind, since, until, base_since, base_until, where, group_by, hide_idle, against, stack_by and seconds",
			key);
	return reading->err ? MHD_NO : MHD_YES;
}

int request_read_query(struct request *request, struct query *query)
{
	const char *kind = request_argument(request, "kind");
	struct reading reading = { request, query, 0 };

	*query = (struct query){
		.kind = kind ? kind_find(kind) : KIND_CPU,
		.filter = { .where = query->where,
			    .labels_host = true,
			    .hide_idle = request_argument(request, "hide_idle"),
			    .group_by = request_argument(request, "group_by") },
	};
	if (query->kind == KIND_UNKNOWN)
		return problem_set(&request->problem, -EINVAL, "kind: there is no '%s'; /debug/pprof/ lists the kinds",
				   kind);

	MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, read_argument, &reading);
	if (reading.err)
		return reading.err;

	const char *against = request_argument(request, "against");
	query->is_against = against;
	int err = (against ? add_filter(query, against, &request->problem) : 0)
			  ?: no_match_check_labels(&query->filter, NULL, &request->problem)
			  ?: read_range(request, "since", "until", &query->filter.since_ns, &query->filter.until_ns);
	return err ? err
		   : read_range(request, "base_since", "base_until", &query->base_since_ns, &query->base_until_ns);
}

static int watch_client(const struct request *request, uint64_t until_ns, struct problem *problem)
{
	struct pollfd client = { .fd = request->client->fd, .events = POLLRDHUP };
	uint64_t now_ns = clock_monotonic_ns();

	do {
		/* The kernel may wake a poll late by a thousandth of its length, so a long wait goes in steps. */
		struct timespec left = clock_to_timespec(until_ns > now_ns ? MIN(until_ns - now_ns, NS_PER_SECOND) : 0);
		if (ppoll(&client, 1, &left, NULL) > 0)
			return problem_set(problem, -ECONNRESET, "the connection was closed");
		now_ns = clock_monotonic_ns();
	} while (now_ns < until_ns);
	return 0;
}

int request_wait(struct request *request, uint64_t until_ns)
{
	return watch_client(request, until_ns, &request->problem);
}

int request_take_turn(struct request *request)
{
	uint64_t deadline_ns = clock_monotonic_ns() + LIMIT_QUERY_NS;

	if (request->query_deadline_ns)
		return 0;
	while (!limits_begin_query(request->limits)) {
		uint64_t now_ns = clock_monotonic_ns();
		if (now_ns >= deadline_ns)
			return problem_set(&request->problem, -EBUSY, "busy with other queries; try again");
		int err = request_wait(request, now_ns + TURN_POLL_NS);
		if (err)
			return err;
	}
	request->query_deadline_ns = deadline_ns;
	return 0;
}

int request_check_budget(struct request *request, const struct profile *held, struct problem *problem)
{
	if (held && request->kept_bytes + profile_bytes(held) > request->limits->max_profile_bytes)
		return problem_set(
			problem, -E2BIG,
			"this profile needs more than %s; pick a shorter range or a label, or raise --max-memory",
			units_size(request->limits->max_profile_bytes).text);
	if (clock_monotonic_ns() > request->query_deadline_ns)
		return problem_set(
			problem, -E2BIG,
			"this range takes more than %s to read; pick a shorter one, or run ebprof on the host",
			units_duration(LIMIT_QUERY_NS).text);
	return watch_client(request, 0, problem);
}

static int check_sum(const struct profile *held, void *request, struct problem *problem)
{
	return request_check_budget(request, held, problem);
}

int request_sum(struct request *request, enum kind kind, const struct profile_filter *filter, struct profile **into)
{
	struct sum_limits limits = { LIMIT_QUERY_THREADS, check_sum, request };

	return request_take_turn(request)
		       ?: store_sum_within(request->store, kind, filter, &limits, into, &request->problem)
		       ?: request_check_budget(request, *into, &request->problem);
}
