#include "serve/guard.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>

#include "serve/listener.h"

#define BEARER "Bearer "

/* Cuts off the port and a final dot. False if the header is malformed. */
static bool host_name(const char *header, char ret[NI_MAXHOST])
{
	size_t length = header[0] == '[' ? strcspn(header, "]") + 1 : strcspn(header, ":");

	if (!length || length > strlen(header) || length >= NI_MAXHOST)
		return false;
	const char *port = header + length;
	if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
		return false;

	snprintf(ret, NI_MAXHOST, "%.*s", (int)length - (header[length - 1] == '.'), header);
	return true;
}

static bool parse_literal(const char *name, struct sockaddr_storage *ret)
{
	char inside[INET6_ADDRSTRLEN + 1];

	ret->ss_family = name[0] == '[' ? AF_INET6 : AF_INET;
	if (ret->ss_family == AF_INET)
		return inet_pton(AF_INET, name, &((struct sockaddr_in *)ret)->sin_addr) == 1;
	snprintf(inside, sizeof(inside), "%.*s", (int)strlen(name) - 2, name + 1);
	return inet_pton(AF_INET6, inside, &((struct sockaddr_in6 *)ret)->sin6_addr) == 1;
}

bool guard_accepts_host(const struct guard *guard, const char *header)
{
	char name[NI_MAXHOST], own_name[HOST_NAME_MAX + 1] = "";
	struct sockaddr_storage literal = { 0 };

	if (!host_name(header, name))
		return false;
	ARRAY_FOREACH(allowed, guard->options->allowed_hosts) {
		if (strcasecmp(name, *allowed) == 0)
			return true;
	}
	if (parse_literal(name, &literal))
		return !guard->loopback || listen_address_is_loopback((const struct sockaddr *)&literal);
	if (strcasecmp(name, "localhost") == 0 || strcasecmp(name, guard->listen_name) == 0)
		return true;
	return !guard->loopback && !gethostname(own_name, sizeof(own_name) - 1) && strcasecmp(name, own_name) == 0;
}

bool guard_accepts_token(const struct guard *guard, const char *offered)
{
	if (!guard->token || !offered)
		return !guard->token;

	size_t length = strlen(guard->token), offered_length = strlen(offered);
	volatile size_t difference = length ^ offered_length;
	for (size_t i = 0; i < offered_length; i++)
		difference |= (unsigned char)(offered[i] ^ guard->token[i % length]);
	return difference == 0;
}

const char *guard_bearer_token(const char *header)
{
	if (!header || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
		return NULL;
	header += strlen(BEARER);
	return header + strspn(header, " ");
}
