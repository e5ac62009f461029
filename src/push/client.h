/* One HTTP connection to Pyroscope, and what its answers mean. */
#pragma once

#include "push/push.h"

enum push_verdict {
	PUSH_ACCEPTED,
	/* The server will never take this request. */
	PUSH_REFUSED,
	PUSH_TRY_AGAIN,
	/* The server would take nothing from us: the address, the certificate or the credentials are wrong. */
	PUSH_MISCONFIGURED,
};

struct push_answer {
	enum push_verdict verdict;
	uint64_t retry_after_ns; /* 0 if the server did not say */
	struct problem reason;
};

struct push_client;

/* Once stop_fd is readable, a request has two more seconds. options must outlive the client. -EINVAL: a bad URL. */
int push_client_new(const struct push_options *options, int stop_fd, struct push_client **ret, struct problem *problem);
void push_client_free(struct push_client *client);
DEFINE_CLEANUP(struct push_client *, push_client_free)

/* Credentials are read anew each time, so they can be replaced while we run. */
struct push_answer push_client_post(struct push_client *client, const void *bytes, size_t size);
