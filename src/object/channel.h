/* The owner's end of one parser: starts it, asks it, and gives up on it. The caller holds the turn, which any call here
 * may give up, and makes sure that nobody else uses the channel meanwhile. */
#pragma once

#include "base/array.h"
#include "base/turn.h"
#include "object/keeper.h"
#include "wire/wire.h"

struct channel_settings {
	struct keeper *keeper;
	struct turn *turn;
	struct wire_start start;
	/* For a request to make no progress. */
	uint64_t deadline_ns;
};

struct channel {
	const struct channel_settings *settings;

	pid_t parser;
	int parser_fd; /* -1 while there is no parser */
	clockid_t parser_clock;
	uint64_t retry_ns;
	/* Of files that the parser has open and nobody wants any more. */
	ARRAY(uint64_t) unwanted_ids;

	uint64_t generation; /* of parsers, from 1; each begins with no file open */
	uint64_t request_count;
	uint64_t earlier_cpu_ns;
	uint64_t parser_cpu_ns;

	struct wire_buffer request;
	struct wire_buffer reply;
};

void channel_init(struct channel *channel, const struct channel_settings *settings);

/* Starts a parser unless there is one. */
int channel_start(struct channel *channel);
void channel_stop(struct channel *channel);

struct call {
	struct wire_request request;
	const void *bytes;
	size_t size;
	const int *fd;

	/* The reply's bytes are valid until the turn is next given up, or the channel is used again. */
	int status;
	struct reader reply;
};

/* Fails with -ETIMEDOUT if the parser hung, -EPIPE if it died and -ECHILD if the turn is ending, and then there is no
 * parser. */
int channel_call(struct channel *channel, struct call *call);

/* Has the parser close the files of unwanted_ids. */
void channel_close_unwanted(struct channel *channel);

/* This one never waits, and may be called while another uses the channel. */
uint64_t channel_cpu_ns(struct channel *channel);
