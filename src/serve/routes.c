#include "serve/routes.h"

#include <malloc.h>
#include <string.h>

#include "base/memory_stream.h"
#include "base/text.h"

#define TEXT "text/plain; charset=utf-8"
#define HTML "text/html; charset=utf-8"
#define JSON "application/json"
#define BINARY "application/octet-stream"
/* MHD_HTTP_UNPROCESSABLE_ENTITY has another name in later versions of the library. */
#define HTTP_UNPROCESSABLE 422

DEFINE_CLEANUP(char *, MHD_free)

struct route {
	const char *path;
	int (*handle)(struct request *request);
	const char *content_type;
	/* It also takes the paths that go on from its own. */
	bool prefix;
	/* It tells nothing about the profiles, so a probe needs no token. */
	bool public;
	/* A link on another site may lead here. */
	bool linkable;
};

static const struct route routes[] = {
	{ "/", serve_page, .content_type = HTML, .linkable = true },
	{ "/api/summary", serve_summary, .content_type = JSON },
	{ "/api/timeline", serve_timeline, .content_type = JSON },
	{ "/api/labels", serve_labels, .content_type = JSON },
	{ "/api/explain", serve_explanation, .content_type = JSON },
	{ "/api/stalls", serve_stalls, .content_type = JSON },
	{ "/api/threads", serve_threads, .content_type = JSON },
	{ "/api/flame", serve_flame_data, .content_type = JSON },
	{ "/flame.svg", serve_flame_svg, .content_type = "image/svg+xml" },
	{ "/flame.html", serve_flame_html, .content_type = HTML },
	{ "/profile.folded", serve_stored_profile, .content_type = TEXT },
	{ "/profile.pb.gz", serve_stored_profile, .content_type = BINARY },
	{ "/debug/pprof", serve_pprof_index, .content_type = TEXT },
	{ SERVE_PPROF_PATH, serve_pprof_index, .content_type = TEXT },
	{ SERVE_PPROF_PATH, serve_pprof, .content_type = BINARY, .prefix = true },
	{ "/metrics", serve_metrics, .content_type = "text/plain; version=0.0.4; charset=utf-8" },
	{ "/healthz", serve_health, .content_type = TEXT, .public = true },
};

static const struct failure {
	int err;
	unsigned status;
	const char *header;
	const char *value;
} failures[] = {
	{ -EINVAL, .status = MHD_HTTP_BAD_REQUEST },
	{ -ENOKEY, MHD_HTTP_UNAUTHORIZED, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
	  "Basic realm=\"ebprof\", charset=\"UTF-8\"" },
	{ -EKEYREJECTED, .status = MHD_HTTP_FORBIDDEN },
	{ -ENOENT, .status = MHD_HTTP_NOT_FOUND },
	{ -ENODATA, .status = MHD_HTTP_NOT_FOUND },
	{ -EROFS, MHD_HTTP_METHOD_NOT_ALLOWED, MHD_HTTP_HEADER_ALLOW, "GET, HEAD" },
	{ -E2BIG, .status = HTTP_UNPROCESSABLE },
	{ -EAGAIN, MHD_HTTP_TOO_MANY_REQUESTS, MHD_HTTP_HEADER_RETRY_AFTER, "1" },
	{ -EBUSY, MHD_HTTP_SERVICE_UNAVAILABLE, MHD_HTTP_HEADER_RETRY_AFTER, "1" },
	{ -ECONNREFUSED, .status = MHD_HTTP_SERVICE_UNAVAILABLE },
	{ -ETIMEDOUT, .status = MHD_HTTP_GATEWAY_TIMEOUT },
};

static const char *const standing_headers[][2] = {
	{ MHD_HTTP_HEADER_CACHE_CONTROL, "no-store" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Referrer-Policy", "no-referrer" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
				     "img-src data:; connect-src 'self'; frame-ancestors 'none'" },
};

static const char *header(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static const struct route *find_route(const char *path)
{
	for (const struct route *route = routes; route < routes + LENGTH(routes); route++)
		if (route->prefix ? text_starts_with(path, route->path) : strcmp(path, route->path) == 0)
			return route;
	return NULL;
}

/* Browsers and `go tool pprof` can only send a password, so the token is also taken as one, for any user. */
static bool has_token(const struct request *request, const struct guard *guard)
{
	const char *bearer = guard_bearer_token(header(request, MHD_HTTP_HEADER_AUTHORIZATION));
	if (bearer || !guard->token)
		return guard_accepts_token(guard, bearer);

	CLEANUP(MHD_free) char *password = NULL;
	MHD_free(MHD_basic_auth_get_username_password(request->connection, &password));
	return guard_accepts_token(guard, password);
}

static bool is_from_another_site(const struct request *request)
{
	const char *site = header(request, "Sec-Fetch-Site");
	return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}

static int admit(struct request *request, const struct guard *guard, const struct route *route, const char *method)
{
	const char *host = header(request, MHD_HTTP_HEADER_HOST);
	struct problem *problem = &request->problem;

	if (!host)
		return problem_set(problem, -EINVAL, "the request has no Host header");
	if (!guard_accepts_host(guard, host))
		return problem_set(
			problem, -EKEYREJECTED,
			"the Host header does not name this server; use its address, or start it with --allow-host NAME");
	if (!(route && route->public) && !has_token(request, guard))
		return problem_set(problem, -ENOKEY,
				   "send the token as 'Authorization: Bearer TOKEN', or as the password");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return problem_set(problem, -EROFS, "this server only reads; use GET");
	if (route && !route->linkable && is_from_another_site(request))
		return problem_set(problem, -EKEYREJECTED,
				   "another site may not ask for this; open the address itself");
	return 0;
}

static int handle(struct request *request, const struct route *route)
{
	/* Opened anew each time, because the daemon makes the directory again if it is removed, and hosts come and go.
	 */
	CLEANUP(store_free) struct store *store = NULL;
	if (store_open_all(request->options->directories, request->options->directory_count, &store, &request->problem))
		return -EBUSY;

	request->store = store;
	int err = route->handle(request);
	request->store = NULL;
	if (request->query_deadline_ns) {
		malloc_trim(0);
		limits_end_query(request->limits);
	}
	return err;
}

static int make_body(struct request *request, const struct route *route, struct memory_stream *body)
{
	limits_hold(request->limits, request->client, clock_monotonic_ns() + LIMIT_RECORDING_NS + 2 * LIMIT_QUERY_NS,
		    0);
	if (memory_stream_open(body, request->limits->max_response_bytes))
		return -ENOMEM;

	request->body = body->file;
	int err = handle(request, route);
	request->body = NULL;
	err = memory_stream_close(body) ?: err;
	if (body->error == -E2BIG)
		return problem_set(
			&request->problem, -E2BIG,
			"the answer is larger than %s; pick a shorter range or a label, or raise --max-memory",
			units_size(request->limits->max_response_bytes).text);
	if (err)
		return err;
	if (!limits_hold(request->limits, request->client, clock_monotonic_ns() + LIMIT_RESPONSE_NS, body->bytes.count))
		return problem_set(&request->problem, -EBUSY, "busy sending other answers; try again");
	return 0;
}

/* It takes over the response, which may be NULL. */
static enum MHD_Result send_response(struct request *request, unsigned status, const char *content_type,
				     struct MHD_Response *response)
{
	if (!response)
		return MHD_NO;

	bool complete = MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
	for (size_t i = 0; i < LENGTH(standing_headers); i++)
		complete &= MHD_add_response_header(response, standing_headers[i][0], standing_headers[i][1]);

	enum MHD_Result result = complete ? MHD_queue_response(request->connection, status, response) : MHD_NO;
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result send_failure(struct request *request, int err)
{
	struct failure failure = { .status = MHD_HTTP_INTERNAL_SERVER_ERROR };
	char text[sizeof(request->problem.text) + 1];

	for (size_t i = 0; i < LENGTH(failures); i++)
		if (failures[i].err == err)
			failure = failures[i];
	text_make_printable(request->problem.text);
	snprintf(text, sizeof(text), "%s\n", request->problem.text[0] ? request->problem.text : strerror(-err));
	if (failure.status == MHD_HTTP_INTERNAL_SERVER_ERROR && err != -ECONNRESET)
		log_warning("cannot answer %s: %.*s", request->path, (int)strlen(text) - 1, text);

	limits_hold(request->limits, request->client, clock_monotonic_ns() + LIMIT_REQUEST_NS, 0);
	struct MHD_Response *response = MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
	if (response && failure.header)
		MHD_add_response_header(response, failure.header, failure.value);
	/* With this, `go tool pprof` prints the text. */
	if (response)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	return send_response(request, failure.status, TEXT, response);
}

enum MHD_Result routes_answer(struct request *request, const struct guard *guard, const char *method)
{
	const struct route *route = find_route(request->path);
	CLEANUP(memory_stream_release) struct memory_stream body = { 0 };

	int err = admit(request, guard, route, method);
	if (err)
		return send_failure(request, err);
	if (!route)
		return send_failure(request,
				    problem_set(&request->problem, -ENOENT,
						"no such page; there are /, /debug/pprof/, /metrics and /healthz"));
	err = make_body(request, route, &body);
	if (err)
		return send_failure(request, err);

	struct MHD_Response *response =
		MHD_create_response_from_buffer(body.bytes.count, body.bytes.items, MHD_RESPMEM_MUST_FREE);
	if (response)
		body.bytes.items = NULL;
	return send_response(request, MHD_HTTP_OK, route->content_type, response);
}
