#include "push/answer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "otlp.pb-c.h"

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
	HTTP_UNSUPPORTED_TYPE = 415,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_FIRST_SERVER_ERROR = 500,
	HTTP_BAD_GATEWAY = 502,
	HTTP_GATEWAY_TIMEOUT = 504,
};

static bool has_type(const struct push_response *response, const char *type)
{
	return response->content_type && text_starts_with(response->content_type, type);
}

/* NULL unless the answer says that no request of ours could succeed. */
static const char *cure_for(enum push_protocol protocol, const struct push_response *response)
{
	long status = response->status;

	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN || status == HTTP_PROXY_UNAUTHORIZED)
		return "check --token-file, --basic-auth-file and --tenant";
	/* In the words of Go's server, and of nginx. */
	if (status == HTTP_BAD_REQUEST &&
	    (strstr(response->body, "to an HTTPS server") || strstr(response->body, "to HTTPS port")))
		return "that port needs an https:// address";
	if (status == HTTP_NOT_FOUND || status == HTTP_METHOD_NOT_ALLOWED || status == HTTP_UNSUPPORTED_TYPE ||
	    (status >= HTTP_FIRST_REDIRECT && status < HTTP_BAD_REQUEST) ||
	    (status < HTTP_FIRST_REDIRECT && has_type(response, "text/html")))
		return push_protocols[protocol].url_advice;
	return NULL;
}

static bool may_succeed_later(enum push_protocol protocol, const struct push_response *response)
{
	long status = response->status;

	/* Pyroscope answers so for too many series as well as for too many bytes, and waiting does not help with those.
	 */
	if (status == HTTP_TOO_MANY_REQUESTS)
		return !memmem(response->body, response->body_size, "series limit", strlen("series limit"));
	if (protocol == PUSH_OTLP)
		return status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT;
	return status == HTTP_REQUEST_TIMEOUT || status < HTTP_OK || status >= HTTP_FIRST_SERVER_ERROR;
}

static void quote_body(const struct push_response *response, char ret[MAX_QUOTED_BYTES])
{
	Otlp__Status *status =
		has_type(response, push_protocols[PUSH_OTLP].content_type)
			? otlp__status__unpack(NULL, response->body_size, (const uint8_t *)response->body)
			: NULL;
	const char *text = status ? status->message : response->body;

	snprintf(ret, MAX_QUOTED_BYTES, "%.*s", text[0] == '<' ? 0 : (int)strcspn(text, "\r\n"), text);
	otlp__status__free_unpacked(status, NULL);
}

static struct push_answer judge_otlp_success(const struct push_response *response)
{
	Otlp__Response *message = otlp__response__unpack(NULL, response->body_size, (const uint8_t *)response->body);
	const Otlp__PartialSuccess *partial = message ? message->partial_success : NULL;
	struct push_answer answer = { .verdict = partial && partial->rejected_profiles ? PUSH_REFUSED : PUSH_ACCEPTED };

	if (answer.verdict == PUSH_REFUSED)
		problem_set(&answer.reason, 0, "it rejected %" PRId64 " of the profiles: %.*s",
			    partial->rejected_profiles, MAX_QUOTED_BYTES, partial->error_message);
	else if (partial)
		problem_set(&answer.reason, 0, "%.*s", MAX_QUOTED_BYTES, partial->error_message);
	otlp__response__free_unpacked(message, NULL);
	return answer;
}

struct push_answer push_judge(enum push_protocol protocol, const struct push_response *response)
{
	const char *cure = cure_for(protocol, response);
	struct push_answer answer = { 0 };
	char quote[MAX_QUOTED_BYTES];

	if (cure)
		answer.verdict = PUSH_MISCONFIGURED;
	else if (may_succeed_later(protocol, response))
		answer.verdict = PUSH_TRY_AGAIN;
	else if (response->status >= HTTP_BAD_REQUEST || response->status < HTTP_OK)
		answer.verdict = PUSH_REFUSED;
	else
		return protocol == PUSH_OTLP ? judge_otlp_success(response) : answer;

	quote_body(response, quote);
	problem_set(&answer.reason, 0, "HTTP %ld%s%s%s%s%s", response->status, quote[0] ? " " : "", quote,
		    cure ? "; " : "", response->status < HTTP_FIRST_REDIRECT ? "that is a web page: " : "", cure ?: "");
	return answer;
}
