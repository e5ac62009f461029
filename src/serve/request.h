/* One request, as its handler sees it. A handler writes the body and returns 0, or returns a negative errno and sets
 * the problem, which becomes the body; serve_routes.c turns the errno into a status. */
#pragma once

#include <microhttpd.h>

#include "serve/limits.h"
#include "serve/serve.h"
#include "store/store.h"

#define REQUEST_MAX_FILTERS 32

struct counters;

struct request {
	struct MHD_Connection *connection;
	const char *path;
	const struct serve_options *options;
	const struct store *store;
	struct limits *limits;
	struct client *client;
	struct counters *counters;
	FILE *body;
	struct problem problem;
	/* Set once the request has its turn. Monotonic. */
	uint64_t query_deadline_ns;
	/* Of a profile that stays in memory while another is read. */
	size_t kept_bytes;
};

struct query {
	enum kind kind;
	struct profile_filter filter;
	/* The range before, in a diff. Both are 0 otherwise. */
	uint64_t base_since_ns;
	uint64_t base_until_ns;
	/* The last condition is turned round for the side before, in a diff. */
	bool is_against;
	struct condition where[REQUEST_MAX_FILTERS];
	const char *where_texts[REQUEST_MAX_FILTERS];
};

static inline bool query_is_diff(const struct query *query)
{
	return query->base_since_ns || query->base_until_ns || query->is_against;
}

/* NULL if it is absent or empty. */
const char *request_argument(const struct request *request, const char *key);

/* Leaves *value_ns alone if the argument is absent. */
int request_duration(struct request *request, const char *key, uint64_t *value_ns);

/* From kind, since, until, base_since, base_until, where, against, group_by and hide_idle. The query points into
 * itself. */
int request_read_query(struct request *request, struct query *query);

/* Waits until a monotonic time. -ECONNRESET as soon as the client has gone or the server stops. */
int request_wait(struct request *request, uint64_t until_ns);

/* Waits until few enough others are reading profiles. The turn lasts until the handler returns. */
int request_take_turn(struct request *request);

/* Call between windows, from any thread. It fails once the query has taken too much time or memory. `held` may be NULL.
 */
int request_check_budget(struct request *request, const struct profile *held, struct problem *problem);

/* As store_sum(), within the budget. It takes the turn. */
int request_sum(struct request *request, enum kind kind, const struct profile_filter *filter, struct profile **into);
