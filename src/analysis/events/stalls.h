/* The longest single stalls and runs, and how the waits of one site are distributed. */
#pragma once

#include "analysis/activity/site.h"
#include "base/clock.h"
#include "events/events.h"

/* Every wake-up is followed by some microseconds on a run queue, which nobody calls a stall. */
#define STALLS_DEFAULT_MIN_NS NS_PER_MS

struct stall_question {
	/* Stalls must overlap this range; 0 leaves that end open. */
	uint64_t since_ns;
	uint64_t until_ns;
	uint64_t min_ns;
	/* Only stalls with this site, and their distribution. May be NULL. */
	const char *site;
	/* 0 for all. */
	size_t limit;
};

struct stall_distribution {
	uint64_t count;
	uint64_t total_ns;
	uint64_t median_ns;
	uint64_t p99_ns;
	uint64_t longest_ns;
	/* Sampled waits had a part in the figures, so all but the longest are estimates. */
	bool is_estimated;
};

struct stalls {
	const struct events *events;
	struct stall_question question;
	struct sites sites;
	/* The longest first, as events_stall_of() gives them. */
	ARRAY(struct event) list;
	/* The limit left some out. */
	bool has_more;
	/* Of the waits at the question's site. */
	struct stall_distribution distribution;
	/* The largest step and threshold of the windows. */
	uint64_t step_ns;
	uint64_t threshold_ns;
	unsigned contents;
};

/* What to read in order to answer the question. Sets *ret_longest as in struct event_selection. */
struct event_query stalls_query(const struct stall_question *question, size_t *ret_longest);

/* The events must be finished, and outlive the result. `stalls` starts zeroed; release it in any case. */
int stalls_find(struct stalls *stalls, const struct events *events, const struct stall_question *question);
void stalls_release_cleanup(struct stalls *stalls);

/* The context that tells why: that of the run queue, if the stall spent most of its time there. */
uint32_t stall_cause(const struct event *stall);

/* "running" for a run. */
const char *stall_reason(const struct events *events, const struct event *stall);

/* The name of the context's site, or NULL if it has no frame of code. `sites` are those of the events' profile. */
const char *events_site(const struct events *events, struct sites *sites, uint32_t context);
