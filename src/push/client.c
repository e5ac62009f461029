#include "push/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/secret.h"

#define BEARER "Bearer "
#define STOP_GRACE_NS (2 * NS_PER_SECOND)
#define MAX_BODY_BYTES (16 * KIB)
#define POLL_MS 200

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

/* One request in flight. */
struct transfer {
	CURL *curl;
	char error[CURL_ERROR_SIZE];
	char body[MAX_BODY_BYTES + 1];
	size_t body_size;
};

struct push_client {
	const struct push_options *options;
	/* Holds the settings. Each transfer is a copy of it, and `multi` keeps the connections. */
	CURL *curl;
	CURLM *multi;
	struct curl_slist *headers;
	int stop_fd;
	uint64_t stopped_ns;
	struct transfer transfers[PUSH_MAX_IN_FLIGHT];
};

static size_t keep_body(const char *bytes, UNUSED size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	size_t kept = MIN(size, MAX_BODY_BYTES - transfer->body_size);

	*(char *)mempcpy(transfer->body + transfer->body_size, bytes, kept) = '\0';
	transfer->body_size += kept;
	return size;
}

/* A request that is cut off may have arrived, and would be sent twice. */
static int check_stop(void *context, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
		      UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	struct push_client *client = context;
	if (!client->stopped_ns && poll(&(struct pollfd){ .fd = client->stop_fd, .events = POLLIN }, 1, 0) > 0)
		client->stopped_ns = clock_monotonic_ns();
	return client->stopped_ns && clock_monotonic_ns() - client->stopped_ns > STOP_GRACE_NS;
}

static char *url_part(CURLU *url, CURLUPart part)
{
	char *text = NULL;
	return curl_url_get(url, part, &text, 0) ? NULL : text;
}

static int complete_path(CURLU *url, const char *ending)
{
	CLEANUP(curl_free) char *base = url_part(url, CURLUPART_PATH);
	CLEANUP(free) char *path = base ? malloc(strlen(base) + strlen(ending) + 1) : NULL;
	if (!path)
		return -ENOMEM;

	char *end = stpcpy(path, base);
	while (end > path && end[-1] == '/')
		*--end = '\0';
	if (!text_ends_with(path, ending))
		stpcpy(end, ending);
	return curl_url_set(url, CURLUPART_PATH, path, 0) ? -ENOMEM : 0;
}

static int set_url(struct push_client *client, struct problem *problem)
{
	const struct push_options *options = client->options;
	CLEANUP(curl_url_cleanup) CURLU *url = curl_url();
	if (!url)
		return -ENOMEM;

	CLEANUP(curl_free)
	char *scheme = curl_url_set(url, CURLUPART_URL, options->url, 0) ? NULL : url_part(url, CURLUPART_SCHEME);
	if (!scheme || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return problem_set(problem, -EINVAL, "--url is not an http:// or https:// address; %s",
				   push_protocols[options->protocol].url_advice);

	CLEANUP(curl_free) char *user = url_part(url, CURLUPART_USER);
	if (user)
		return problem_set(
			problem, -EINVAL,
			"--url holds credentials, which every user can see; put USER:PASSWORD in --basic-auth-file");

	CLEANUP(curl_free) char *host = url_part(url, CURLUPART_HOST);
	bool local = host && (!strcmp(host, "localhost") || !strcmp(host, "127.0.0.1") || !strcmp(host, "[::1]"));
	if (!local && !strcmp(scheme, "http") && (options->token_file || options->basic_auth_file))
		log_warning("the credentials travel unencrypted; use an https:// address");

	CLEANUP(curl_free)
	char *whole = complete_path(url, push_protocols[options->protocol].path) ? NULL : url_part(url, CURLUPART_URL);
	return !whole || curl_easy_setopt(client->curl, CURLOPT_URL, whole) ||
			       (local && curl_easy_setopt(client->curl, CURLOPT_PROXY, ""))
		       ? -ENOMEM
		       : 0;
}

static int add_header(struct push_client *client, const char *start, const char *rest)
{
	CLEANUP(free) char *line = malloc(strlen(start) + strlen(rest) + 1);
	if (!line)
		return -ENOMEM;

	stpcpy(stpcpy(line, start), rest);
	struct curl_slist *headers = curl_slist_append(client->headers, line);
	client->headers = headers ?: client->headers;
	return headers ? 0 : -ENOMEM;
}

static int set_headers(struct push_client *client)
{
	const struct push_protocol_info *protocol = &push_protocols[client->options->protocol];
	const char *tenant = client->options->tenant;
	return add_header(client, "Content-Type: ", protocol->content_type)
		       ?: add_header(client, protocol->header, "")
		       ?: add_header(client, "User-Agent: ", "ebprof/" EBPROFD_VERSION)
		       ?: add_header(client, "Expect:", "")
		       ?: tenant ? add_header(client, "X-Scope-OrgID: ", tenant) : 0;
}

static int set_transport(struct push_client *client, struct problem *problem)
{
	const struct push_options *options = client->options;
	const struct {
		CURLoption option;
		const char *path;
	} files[] = {
		{ CURLOPT_CAINFO, options->ca_file },
		{ CURLOPT_SSLCERT, options->certificate_file },
		{ CURLOPT_SSLKEY, options->key_file },
	};
	CURL *curl = client->curl;
	for (size_t i = 0; i < LENGTH(files); i++) {
		if (files[i].path && access(files[i].path, R_OK))
			return problem_set(problem, -errno, "cannot read %s: %s", files[i].path, strerror(errno));
		if (files[i].path && curl_easy_setopt(curl, files[i].option, files[i].path))
			return -ENOMEM;
	}

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(options->timeout_ns / NS_PER_MS, 1));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_stop);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	return 0;
}

static int set_credentials(struct push_client *client, struct problem *problem)
{
	const struct push_options *options = client->options;
	const char *path = options->token_file ?: options->basic_auth_file;
	CLEANUP(free) char *secret = NULL;
	int err = path ? secret_read_line(path, &secret, problem) : 0;
	if (err || !path)
		return err;

	if (options->token_file) {
		const char *token = secret + (strncasecmp(secret, BEARER, strlen(BEARER)) ? 0 : strlen(BEARER));
		curl_easy_setopt(client->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		return curl_easy_setopt(client->curl, CURLOPT_XOAUTH2_BEARER, token) ? -ENOMEM : 0;
	}

	char *colon = strchr(secret, ':');
	if (!colon)
		return problem_set(problem, -EBADMSG, "%s has no colon; write USER:PASSWORD in it", path);
	*colon = '\0';
	return curl_easy_setopt(client->curl, CURLOPT_USERNAME, secret) ||
			       curl_easy_setopt(client->curl, CURLOPT_PASSWORD, colon + 1)
		       ? -ENOMEM
		       : 0;
}

int push_client_new(const struct push_options *options, int stop_fd, struct push_client **ret, struct problem *problem)
{
	CLEANUP(push_client_free) struct push_client *client = calloc(1, sizeof(*client));
	if (!client)
		return -ENOMEM;

	client->options = options;
	client->stop_fd = stop_fd;
	client->curl = curl_easy_init();
	client->multi = curl_multi_init();
	if (!client->curl || !client->multi)
		return -ENOMEM;

	int err = set_url(client, problem) ?: set_headers(client) ?: set_transport(client, problem) ?: set_credentials(client, problem);
	if (err)
		return err;

	*ret = TAKE(client);
	return 0;
}

void push_client_free(struct push_client *client)
{
	if (!client)
		return;

	curl_multi_cleanup(client->multi);
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	free(client);
}

static struct push_answer judge_failure(const struct transfer *transfer, CURLcode code)
{
	bool distrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	struct push_answer answer = {
		.verdict = distrusted || code == CURLE_SSL_CERTPROBLEM ? PUSH_MISCONFIGURED : PUSH_TRY_AGAIN,
	};
	problem_set(&answer.reason, 0, "%s%s", transfer->error[0] ? transfer->error : curl_easy_strerror(code),
		    distrusted ? "; check --url, or give its authority's certificate in PEM with --ca-file" : "");
	return answer;
}

static struct push_answer judge_status(const struct push_client *client, const struct transfer *transfer)
{
	struct push_response response = { .body = transfer->body, .body_size = transfer->body_size };
	curl_off_t retry_after_s = 0;
	char *type = NULL;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response.status);
	curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_TYPE, &type);
	response.content_type = type;

	struct push_answer answer = push_judge(client->options->protocol, &response);
	answer.retry_after_ns = MIN(MAX(retry_after_s, 0), INT32_MAX) * NS_PER_SECOND;
	return answer;
}

static void start_transfer(struct push_client *client, struct transfer *transfer, const struct push_request *request)
{
	transfer->error[0] = transfer->body[0] = '\0';
	transfer->body_size = 0;
	transfer->curl = curl_easy_duphandle(client->curl);
	if (!transfer->curl)
		return;
	curl_easy_setopt(transfer->curl, CURLOPT_ERRORBUFFER, transfer->error);
	curl_easy_setopt(transfer->curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(transfer->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->bytes.count);
	curl_easy_setopt(transfer->curl, CURLOPT_POSTFIELDS, request->bytes.items);
	curl_multi_add_handle(client->multi, transfer->curl);
}

void push_client_post(struct push_client *client, struct push_request *const *requests, size_t count,
		      struct push_answer *answers)
{
	struct push_answer failure = { .verdict = PUSH_TRY_AGAIN, .reason.text = "out of memory" };
	int running = 0, queued = 0;

	/* The file may be in the middle of being replaced. */
	int err = set_credentials(client, &failure.reason);
	for (size_t i = 0; i < count; i++) {
		answers[i] = failure;
		if (!err)
			start_transfer(client, &client->transfers[i], requests[i]);
	}
	while (!curl_multi_perform(client->multi, &running) && running)
		if (curl_multi_poll(client->multi, NULL, 0, POLL_MS, NULL))
			break;

	for (const CURLMsg *message; (message = curl_multi_info_read(client->multi, &queued));)
		for (size_t i = 0; i < count; i++)
			if (message->easy_handle == client->transfers[i].curl)
				answers[i] = message->data.result
						     ? judge_failure(&client->transfers[i], message->data.result)
						     : judge_status(client, &client->transfers[i]);
	for (size_t i = 0; i < count; i++) {
		curl_multi_remove_handle(client->multi, client->transfers[i].curl);
		curl_easy_cleanup(TAKE(client->transfers[i].curl));
	}
}
