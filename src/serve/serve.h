/* The HTTP server over profile directories. It only reads, and nothing in a request names a file. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/log.h"
#include "base/units.h"

#define SERVE_DEFAULT_LISTEN "127.0.0.1:6480"
#define SERVE_DEFAULT_MEMORY_BYTES (512 * MIB)
#define SERVE_LEAST_MEMORY_BYTES (16 * MIB)

/* It must outlive the server. */
struct serve_options {
	/* As store_open_all() takes them. */
	const char *const *directories;
	size_t directory_count;
	/* ADDRESS:PORT. Port 0 takes a free one. */
	const char *listen;
	const char *token_file;
	/* Allows an address other than loopback without a token. */
	bool no_auth;
	const char *certificate_file;
	const char *key_file;
	/* Further names that a Host header may hold. */
	ARRAY(const char *) allowed_hosts;
	size_t max_memory_bytes;
};

struct server;

/* Requests are answered on threads of their own. -EINVAL means that the options are wrong. */
int server_start(const struct serve_options *options, struct server **ret, struct problem *problem);

/* Ends the requests in progress and waits for their threads. */
void server_free(struct server *server);
DEFINE_CLEANUP(struct server *, server_free)

const char *server_url(const struct server *server);

/* Call about once a second. It drops the connections that have run out of time. */
void server_tick(struct server *server);
