/* Sends the requests of one window: within the rate, a few at a time, and again until each has an answer. */
#pragma once

#include "push/client.h"
#include "push/cursor.h"

struct sender {
	const struct push_options *options;
	struct push_client *client;
	int stop_fd;
	uint64_t next_request_ns;
	uint64_t outage_told_ns; /* 0 while the server answers */
	struct problem last_warning;
};

/* To a monotonic time. -EINTR if we are asked to stop. */
int sender_pause(const struct sender *sender, uint64_t until_ns);

bool sender_is_too_old(const struct sender *sender, uint64_t stem);

/* Returns 0 if all were taken and 1 if any was refused, which it logs. -ETIME if the window grew too old meanwhile. */
int sender_send(struct sender *sender, struct push_cursor *cursor, uint64_t stem, struct push_requests *requests,
		struct problem *problem);
