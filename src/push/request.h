/* Turns a window into Pyroscope's push requests: a series for each kind and service, within the server's limits. */
#pragma once

#include "push/push.h"
#include "store/store.h"

struct push_request {
	const void *bytes;
	size_t size;
	size_t unpacked_bytes; /* what the server's rate limit counts */
	bool last;
};

/* A result other than 0 ends the work and is returned. */
typedef int push_sender(const struct push_request *request, void *context);

/* The same window and options always give the same requests. Fails as store_read_profile() does, before anything is
 * sent, or with -EMSGSIZE after all the rest is sent, if a single stack is too large for a request. */
int push_request_window(const struct push_options *options, const struct store *store, uint64_t stem,
			const struct metadata *metadata, push_sender *send, void *context, struct problem *problem);
