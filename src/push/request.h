/* Turns a window into requests of either protocol, within the server's limits. */
#pragma once

#include "base/memory_stream.h"
#include "push/push.h"
#include "store/store.h"

struct push_request {
	ARRAY(char) bytes;
	size_t unpacked_bytes; /* what the server's rate limit counts */
	/* Requests with the same number hold parts of one series, and are sent in order. */
	uint32_t series;
	uint64_t digest;
	bool is_answered;
};

struct push_requests {
	ARRAY(struct push_request) list;
	/* A stack was too large for any request, and is left out. */
	bool is_incomplete;
};

void push_requests_release_cleanup(struct push_requests *requests);

/* The same window and options always give the same requests. Fails as store_read_profile() does. */
int push_requests_make(const struct push_options *options, const struct store *store, uint64_t stem,
		       const struct metadata *metadata, struct push_requests *requests, struct problem *problem);

/* The rest is for the protocols. */

/* The request takes over the bytes, whatever happens. */
int push_requests_add(struct push_requests *requests, struct memory_stream *body, size_t unpacked_bytes,
		      uint32_t series);
int push_compress(const void *bytes, size_t size, struct memory_stream *ret);

/* What --label gives, or NULL. */
const char *push_chosen_label(const struct push_options *options, const char *key);

struct push_service {
	char name[PUSH_MAX_LABEL_BYTES + 1];
};

struct push_service push_service_of(const struct push_options *options, const struct profile *profile, uint32_t labels);

/* Each adds the requests for one kind of a window. */
int pyroscope_pack(const struct push_options *options, const struct profile *profile, struct push_requests *requests);
int otlp_pack(const struct push_options *options, const struct profile *profile, struct push_requests *requests);
