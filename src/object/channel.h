/* The owner's end of the helper: starts it, asks it, and gives up on it. */
#pragma once

#include "base/log.h"
#include "wire/wire.h"

struct channel {
	struct wire_start start;
	uint64_t deadline_ns;

	pid_t keeper;
	int keeper_fd;
	int parser_fd; /* -1 while there is no parser */
	clockid_t parser_clock;
	uint64_t retry_ns;

	uint64_t generation; /* of parsers, from 1; each begins with no file open */
	uint64_t request_count;
	uint64_t earlier_cpu_ns;
	uint64_t parser_cpu_ns;

	struct wire_buffer request;
	struct wire_buffer reply;
};

void channel_init(struct channel *channel, const struct wire_start *start, uint64_t deadline_ns);
void channel_release(struct channel *channel);

/* Starts a parser unless there is one. */
int channel_start(struct channel *channel);
void channel_stop(struct channel *channel);

struct call {
	struct wire_request request;
	const void *bytes;
	size_t size;
	const int *fd;

	/* The reply's bytes are valid until the next call. */
	int status;
	struct reader reply;
};

/* Fails with -ETIMEDOUT if the parser hung and -EPIPE if it died, and then there is no parser. */
int channel_call(struct channel *channel, struct call *call);

uint64_t channel_cpu_ns(struct channel *channel);
