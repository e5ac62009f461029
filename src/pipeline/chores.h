/* What is done about once a second, or after a window: forgetting what has ended, naming what is new, and giving memory
 * back. Nothing is freed that an unfinished job may still be using. */
#pragma once

#include "account/accounts.h"
#include "pipeline/lanes.h"
#include "resolve/resolver.h"

/* Processes may be forgotten if they ended before the first time; with counts in the kernel, before the second. */
struct horizon {
	uint64_t records_ns;
	uint64_t counts_ns;
};

struct chores {
	/* Set by the owner, who zeroes the rest. */
	struct lanes *lanes;
	struct resolver *resolver;
	struct accounts *accounts;
	size_t max_open_files;

	/* A horizon that holds once the jobs that were added up to next_horizon_ns are done; that is 0 if there is
	 * none. */
	struct horizon next_horizon;
	uint64_t next_horizon_ns;
	uint64_t next_ageing_ns;
	uint64_t next_trim_ns;
	bool wants_shedding;
	struct job tidying;
};

/* `horizon` says how far records have been queued, or is NULL if that is no further than before. */
void chores_do(struct chores *chores, const struct horizon *horizon);

/* Closes the files that are too many; and unless idle_ns is 0, those unused since then or no longer mapped. */
void chores_close_files(struct chores *chores, uint64_t idle_ns);

/* Has the next chores_do() drop all that can be read again. */
void chores_ask_to_shed(struct chores *chores);
