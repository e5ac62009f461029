/* Who may ask. A profile shows what a host runs, and any web page can make a browser send requests to loopback. */
#pragma once

#include "serve/serve.h"

struct guard {
	const struct serve_options *options;
	/* The name in --listen. */
	const char *listen_name;
	bool loopback;
	/* NULL if none is needed. */
	const char *token;
};

/* Whether a Host header names this server. A foreign name means that someone has pointed it at our address. */
bool guard_accepts_host(const struct guard *guard, const char *header);

/* The time it takes tells nothing about the token. `offered` may be NULL. */
bool guard_accepts_token(const struct guard *guard, const char *offered);

/* What follows "Bearer" in an Authorization header, or NULL. `header` may be NULL. */
const char *guard_bearer_token(const char *header);
