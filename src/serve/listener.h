/* The socket on which the server listens. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "base/log.h"

struct listen_address {
	struct sockaddr_storage socket;
	socklen_t size;
	/* As it was typed, without brackets or port. */
	char name[NI_MAXHOST];
};

/* "127.0.0.1:6480", "[::1]:6480", "localhost:6480", a port alone for loopback, or ":6480" for every address. */
int listen_address_parse(const char *text, struct listen_address *ret, struct problem *problem);

bool listen_address_is_loopback(const struct sockaddr *address);

struct listen_text {
	char text[INET6_ADDRSTRLEN + sizeof("%interface-name-[]:65535")];
};

struct listen_text listen_address_format(const struct listen_address *address);

/* Returns the descriptor, and sets the address's port if that was 0. */
int listen_address_open(struct listen_address *address, struct problem *problem);
