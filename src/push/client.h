/* A few HTTP connections to the server. */
#pragma once

#include "push/answer.h"
#include "push/request.h"

#define PUSH_MAX_IN_FLIGHT 4

struct push_client;

/* Once stop_fd is readable, a request has two more seconds. options must outlive the client. -EINVAL: a bad URL. */
int push_client_new(const struct push_options *options, int stop_fd, struct push_client **ret, struct problem *problem);
void push_client_free(struct push_client *client);
DEFINE_CLEANUP(struct push_client *, push_client_free)

/* Sends up to PUSH_MAX_IN_FLIGHT at once, and waits for all their answers.
 * Credentials are read anew each time, so they can be replaced while we run. */
void push_client_post(struct push_client *client, struct push_request *const *requests, size_t count,
		      struct push_answer *answers);
