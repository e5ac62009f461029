#include "serve/listener.h"

#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "base/units.h"

#define IPV4_IN_IPV6_OFFSET 12

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int listen_address_parse(const char *text, struct listen_address *ret, struct problem *problem)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	int length = colon ? (int)(colon - text) : 0;
	bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	struct listen_address address = { 0 };
	uint64_t number;

	if (units_parse_count(port, &number) || number > UINT16_MAX || (!bracketed && memchr(text, ':', length)))
		return problem_set(problem, -EINVAL,
				   "cannot listen on '%s': write ADDRESS:PORT, as 127.0.0.1:6480 or [::1]:6480", text);
	if (length)
		snprintf(address.name, sizeof(address.name), "%.*s", length - 2 * bracketed, text + bracketed);
	else
		snprintf(address.name, sizeof(address.name), "%s", colon ? "0.0.0.0" : "127.0.0.1");

	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	CLEANUP(freeaddrinfo) struct addrinfo *found = NULL;
	int failure = getaddrinfo(address.name, port, &hints, &found);
	if (failure)
		return problem_set(problem, -EINVAL, "cannot listen on '%s': %s; give an address of this host", text,
				   gai_strerror(failure));

	/* Clients of a name with both kinds of address are surer to try IPv4. */
	const struct addrinfo *chosen = found;
	while (chosen->ai_family != AF_INET && chosen->ai_next)
		chosen = chosen->ai_next;
	memcpy(&address.socket, chosen->ai_addr, chosen->ai_addrlen);
	address.size = chosen->ai_addrlen;
	*ret = address;
	return 0;
}

bool listen_address_is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
		       IN_LOOPBACKNET;

	const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
	return IN6_IS_ADDR_LOOPBACK(six) ||
	       (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[IPV4_IN_IPV6_OFFSET] == IN_LOOPBACKNET);
}

struct listen_text listen_address_format(const struct listen_address *address)
{
	char host[INET6_ADDRSTRLEN + IF_NAMESIZE] = "?", port[sizeof("65535")] = "?";
	bool six = address->socket.ss_family == AF_INET6;
	struct listen_text text;

	getnameinfo((const struct sockaddr *)&address->socket, address->size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(text.text, sizeof(text.text), "%s%s%s:%s", six ? "[" : "", host, six ? "]" : "", port);
	return text;
}

/* [::] means every address, and a kernel that was booted without IPv6 still has those of IPv4. */
static int open_socket(struct listen_address *address)
{
	const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
	const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)&address->socket;
	int fd = socket(address->socket.ss_family, type, 0);

	if (fd >= 0 || errno != EAFNOSUPPORT || six->sin6_family != AF_INET6 ||
	    !IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr))
		return fd;

	struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = six->sin6_port };
	memcpy(&address->socket, &four, sizeof(four));
	address->size = sizeof(four);
	return socket(AF_INET, type, 0);
}

int listen_address_open(struct listen_address *address, struct problem *problem)
{
	struct sockaddr *name = (struct sockaddr *)&address->socket;
	CLEANUP(close) int fd = open_socket(address);
	const int on = 1;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) && !bind(fd, name, address->size) &&
	    !listen(fd, SOMAXCONN) && !getsockname(fd, name, &address->size))
		return TAKE_FD(fd);

	int err = -errno;
	return problem_set(problem, err, "cannot listen on %s: %s; choose another address or port with --listen",
			   listen_address_format(address).text, strerror(-err));
}
