#include "push/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/secret.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define URL_ADVICE "give Pyroscope's address, such as http://pyroscope:4040"
#define BEARER "Bearer "
#define STOP_GRACE_NS (2 * NS_PER_SECOND)
#define MAX_QUOTED_BYTES 300

enum http_status {
	HTTP_OK = 200,
	HTTP_FIRST_REDIRECT = 300,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_PROXY_UNAUTHORIZED = 407,
	HTTP_REQUEST_TIMEOUT = 408,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_FIRST_SERVER_ERROR = 500,
};

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

struct push_client {
	const struct push_options *options;
	CURL *curl;
	struct curl_slist *headers;
	int stop_fd;
	uint64_t stopped_ns;
	char error[CURL_ERROR_SIZE];
	char body[MAX_QUOTED_BYTES];
};

static size_t keep_body(const char *bytes, UNUSED size_t one, size_t size, void *context)
{
	struct push_client *client = context;
	size_t length = strlen(client->body);
	strncat(client->body, bytes, MIN(size, sizeof(client->body) - length - 1));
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

static int complete_path(CURLU *url)
{
	CLEANUP(curl_free) char *base = url_part(url, CURLUPART_PATH);
	CLEANUP(free) char *path = base ? malloc(strlen(base) + sizeof(PUSH_PATH)) : NULL;
	if (!path)
		return -ENOMEM;

	char *end = stpcpy(path, base);
	while (end > path && end[-1] == '/')
		*--end = '\0';
	if (!text_ends_with(path, PUSH_PATH))
		stpcpy(end, PUSH_PATH);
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
		return problem_set(problem, -EINVAL, "--url is not an http:// or https:// address; " URL_ADVICE);

	CLEANUP(curl_free) char *user = url_part(url, CURLUPART_USER);
	if (user)
		return problem_set(
			problem, -EINVAL,
			"--url holds credentials, which every user can see; put USER:PASSWORD in --basic-auth-file");

	CLEANUP(curl_free) char *host = url_part(url, CURLUPART_HOST);
	bool local = host && (!strcmp(host, "localhost") || !strcmp(host, "127.0.0.1") || !strcmp(host, "[::1]"));
	if (!local && !strcmp(scheme, "http") && (options->token_file || options->basic_auth_file))
		log_warning("the credentials travel unencrypted; use an https:// address");

	CLEANUP(curl_free) char *whole = complete_path(url) ? NULL : url_part(url, CURLUPART_URL);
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
	const char *tenant = client->options->tenant;
	return add_header(client, "Content-Type: ", "application/proto")
		       ?: add_header(client, "Connect-Protocol-Version: ", "1")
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
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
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
	CLEANUP(push_client_free) struct push_client *client = malloc(sizeof(*client));
	if (!client)
		return -ENOMEM;

	*client = (struct push_client){ .options = options, .stop_fd = stop_fd, .curl = curl_easy_init() };
	if (!client->curl)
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

	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	free(client);
}

static struct push_answer judge_failure(const struct push_client *client, CURLcode code)
{
	bool distrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	struct push_answer answer = {
		.verdict = distrusted || code == CURLE_SSL_CERTPROBLEM ? PUSH_MISCONFIGURED : PUSH_TRY_AGAIN,
	};
	problem_set(&answer.reason, 0, "%s%s", client->error[0] ? client->error : curl_easy_strerror(code),
		    distrusted ? "; check --url, or give its authority's certificate in PEM with --ca-file" : "");
	return answer;
}

/* NULL unless the status says that no request of ours could succeed. */
static const char *cure_for(long status, const char *type)
{
	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN || status == HTTP_PROXY_UNAUTHORIZED)
		return "; check --token-file, --basic-auth-file and --tenant";
	if (status == HTTP_NOT_FOUND || status == HTTP_METHOD_NOT_ALLOWED ||
	    (status >= HTTP_FIRST_REDIRECT && status < HTTP_BAD_REQUEST))
		return "; " URL_ADVICE;
	if (status < HTTP_FIRST_REDIRECT && type && text_starts_with(type, "text/html"))
		return "; that is a web page: " URL_ADVICE;
	return NULL;
}

static struct push_answer judge_status(struct push_client *client)
{
	long status = 0;
	curl_off_t retry_after_s = 0;
	char *type = NULL;
	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);

	struct push_answer answer = { .retry_after_ns = MIN(MAX(retry_after_s, 0), INT32_MAX) * NS_PER_SECOND };
	const char *cure = cure_for(status, type);
	if (cure)
		answer.verdict = PUSH_MISCONFIGURED;
	else if (status == HTTP_REQUEST_TIMEOUT || status == HTTP_TOO_MANY_REQUESTS || status < HTTP_OK ||
		 status >= HTTP_FIRST_SERVER_ERROR)
		answer.verdict = PUSH_TRY_AGAIN;
	else if (status >= HTTP_BAD_REQUEST)
		answer.verdict = PUSH_REFUSED;

	client->body[client->body[0] == '<' ? 0 : strcspn(client->body, "\r\n")] = '\0';
	problem_set(&answer.reason, 0, "HTTP %ld%s%s%s", status, client->body[0] ? " " : "", client->body, cure ?: "");
	return answer;
}

struct push_answer push_client_post(struct push_client *client, const void *bytes, size_t size)
{
	/* The file may be in the middle of being replaced. */
	struct push_answer answer = { .verdict = PUSH_TRY_AGAIN, .reason.text = "out of memory" };
	if (set_credentials(client, &answer.reason))
		return answer;

	client->error[0] = client->body[0] = '\0';
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, bytes);
	CURLcode code = curl_easy_perform(client->curl);
	return code ? judge_failure(client, code) : judge_status(client);
}
