/* Shares the parsers among the threads that ask them. One parser serves every file until a request keeps it for long.
 * Those who wait then take their files to a spare one, so that a slow or hostile file delays only itself. */
#pragma once

#include "object/channel.h"

#define MAX_PARSERS 4

/* Which parser has a file open. A zeroed one is in none. */
struct parser_seat {
	uint64_t id; /* by which the parser knows the file; never used again */
	size_t parser;
	uint64_t generation;
};

struct parsers {
	struct channel_settings settings;
	size_t count;
	struct parser_slot {
		bool is_taken;
		/* NULL when it is taken for no file. */
		const struct parser_seat *user;
		uint64_t taken_ns;
		bool was_quick;
		/* Its request_count at the last parsers_tidy(). */
		uint64_t tidied_at;
		/* When it last gave back free memory: its request_count, and the time. */
		uint64_t trimmed_at;
		uint64_t trimmed_ns;
		/* When its next round of digests is due, or 0. */
		uint64_t digest_ns;
		struct channel channel;
	} slots[MAX_PARSERS];
	/* The longest waiting first. */
	struct parser_waiter *waiters;
};

/* `parsers` is zeroed. It starts the first parser. */
int parsers_init(struct parsers *parsers, const struct channel_settings *settings, size_t count);

/* Ends the parsers that nobody is using. Each starts again when it is needed. */
void parsers_stop(struct parsers *parsers);

/* Waits for a parser for this file, which may not have it open. NULL if the turn is ending. */
struct channel *parsers_take(struct parsers *parsers, struct parser_seat *seat);
void parsers_give_back(struct parsers *parsers, const struct parser_seat *seat);

bool parsers_is_open(const struct parsers *parsers, const struct parser_seat *seat);

/* Has the file closed at the next parsers_tidy(). It does not wait. */
void parsers_leave(struct parsers *parsers, struct parser_seat *seat);

/* Closes the files that were left, has free memory given back, and ends spare parsers that have been idle. */
void parsers_tidy(struct parsers *parsers);
