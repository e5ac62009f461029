#include "runtime/go/peer.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* In a net.netFD. An address is an interface, whose second word is the pointer. */
#define SOCKET_FAMILY 56
#define SOCKET_IS_CONNECTED 72
#define SOCKET_NETWORK 80
#define SOCKET_LOCAL 104
#define SOCKET_REMOTE 120

/* In an http.persistConn. */
#define CONNECTION_SCHEME 40
#define CONNECTION_ADDRESS 56

#define MAX_NETWORK_BYTES 12
#define MAX_PLACE_BYTES (GO_PEER_BYTES - MAX_NETWORK_BYTES)

/* A net.TCPAddr or net.UDPAddr. */
struct internet_address {
	struct go_slice ip;
	uint64_t port;
};

static bool read_internet_address(struct target_reader *memory, uint64_t pointer, char ret[MAX_PLACE_BYTES])
{
	struct internet_address address;
	struct in6_addr ip = { 0 };
	char host[INET6_ADDRSTRLEN];

	if (!target_read(memory, pointer, &address, sizeof(address)) || address.port > UINT16_MAX ||
	    (address.ip.count != sizeof(struct in_addr) && address.ip.count != sizeof(ip)) ||
	    !target_read(memory, address.ip.items, &ip, address.ip.count))
		return false;

	bool is_version_6 = address.ip.count == sizeof(ip) && !IN6_IS_ADDR_V4MAPPED(&ip);
	inet_ntop(is_version_6 ? AF_INET6 : AF_INET,
		  ip.s6_addr + (is_version_6 ? 0 : address.ip.count - sizeof(struct in_addr)), host, sizeof(host));
	snprintf(ret, MAX_PLACE_BYTES, is_version_6 ? "[%s]:%u" : "%s:%u", host, (unsigned)address.port);
	return true;
}

static struct go_peer read_socket(struct target_reader *memory, uint64_t socket)
{
	uint64_t family = target_read_word(memory, socket + SOCKET_FAMILY);
	char network[MAX_NETWORK_BYTES], place[MAX_PLACE_BYTES];
	struct go_peer peer = { 0 };

	if ((family != AF_INET && family != AF_INET6 && family != AF_UNIX) ||
	    !go_read_string(memory, socket + SOCKET_NETWORK, network, sizeof(network)))
		return peer;

	uint64_t remote = target_read_word(memory, socket + SOCKET_REMOTE);
	bool is_dialled = (uint8_t)target_read_word(memory, socket + SOCKET_IS_CONNECTED);
	peer.role = is_dialled ? SOCKET_DIALLED : remote ? SOCKET_ACCEPTED : SOCKET_LISTENING;

	/* A client's port differs each time, so a server's sockets go by their own end. */
	uint64_t address = is_dialled ? remote : target_read_word(memory, socket + SOCKET_LOCAL);
	if (family == AF_UNIX ? go_read_string(memory, address, place, sizeof(place))
			      : read_internet_address(memory, address, place))
		snprintf(peer.text, sizeof(peer.text), "%.*s %s",
			 (int)(family == AF_UNIX ? strlen("unix") : strlen("tcp")), network, place);
	return peer;
}

static struct go_peer read_http_connection(struct target_reader *memory, uint64_t connection)
{
	char scheme[MAX_NETWORK_BYTES], place[MAX_PLACE_BYTES];
	struct go_peer peer = { .role = SOCKET_DIALLED };

	if (go_read_string(memory, connection + CONNECTION_SCHEME, scheme, sizeof(scheme)) &&
	    text_starts_with(scheme, "http") &&
	    go_read_string(memory, connection + CONNECTION_ADDRESS, place, sizeof(place)) && place[0])
		snprintf(peer.text, sizeof(peer.text), "tcp %s", place);
	return peer;
}

struct go_peer go_peer_read(struct target_reader *memory, enum go_method method, uint64_t receiver)
{
	return (method == GO_HTTP_ROUND_TRIP ? read_http_connection : read_socket)(memory, receiver);
}
