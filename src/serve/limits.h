/* What keeps the server's connections, time and memory bounded. Safe from any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/rate_limit.h"

#define LIMIT_CONNECTIONS 64
#define LIMIT_QUERIES 2
/* Their sums are joined before anything else is made of them, so two fit in the memory of a query. */
#define LIMIT_QUERY_THREADS 2
#define LIMIT_RECORDINGS 16
#define LIMIT_RECORDING_NS (600 * NS_PER_SECOND)
/* For a whole request to arrive, however steadily it trickles. */
#define LIMIT_REQUEST_NS (10 * NS_PER_SECOND)
/* For a query's turn to come and its windows to be read. */
#define LIMIT_QUERY_NS (30 * NS_PER_SECOND)
#define LIMIT_RESPONSE_NS (60 * NS_PER_SECOND)

struct client {
	bool connected;
	int fd;
	/* Monotonic. */
	uint64_t deadline_ns;
	size_t response_bytes;
};

struct limits {
	pthread_mutex_t lock;
	struct client clients[LIMIT_CONNECTIONS];
	unsigned queries;
	unsigned recordings;
	/* Each recording moves this on; it may run ahead of the clock by one burst. */
	struct rate_limit recording_rate;
	size_t max_profile_bytes;
	size_t max_response_bytes;
};

void limits_init(struct limits *limits, size_t max_memory_bytes);

/* NULL if there are too many. Remove a client before its descriptor is closed. */
struct client *limits_add_client(struct limits *limits, int fd, uint64_t now_ns);
void limits_remove_client(struct limits *limits, struct client *client);

/* Sets when the client must be done and what is held for it. False, and no change, if all responses together would
 * take too much memory. */
bool limits_hold(struct limits *limits, struct client *client, uint64_t deadline_ns, size_t response_bytes);

/* Shuts down the sockets of those past their deadline; their threads then end. */
void limits_drop_late_clients(struct limits *limits, uint64_t now_ns);

/* Each that yields true must be ended. */
bool limits_begin_query(struct limits *limits);
void limits_end_query(struct limits *limits);
bool limits_begin_recording(struct limits *limits, uint64_t now_ns);
void limits_end_recording(struct limits *limits);
