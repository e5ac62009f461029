/* Why a goroutine waited, and whether it was stalled or idle. Goroutines have no thread whose loop could be followed,
 * so this goes by Go's reason, the frames, and whether waits were seen to come and go. */
#pragma once

#include "analysis/activity/site.h"
#include "analysis/activity/verdict.h"
#include "base/table.h"
#include "profile/labels.h"

struct goroutine_judge {
	struct profile *profile;
	struct sites *sites;
	/* For each function that goroutines start in: the fewest calls from there to a wait that could be for work. */
	struct table least_depths;
};

/* What the samples with one stack and one set of labels say. */
struct goroutine_wait {
	struct stack stack;
	enum socket_role socket;
	uint64_t weight_us;
	uint64_t new_waits;
};

struct goroutine_verdict {
	enum wait_reason reason;
	enum evidence evidence;
	/* A word for what it waits on, if the reason is no more than an event. Else NULL. */
	const char *object;
};

/* Looks at the whole profile. Release the judge in any case. */
int goroutine_judge_init(struct goroutine_judge *judge, struct profile *profile, struct sites *sites);
void goroutine_judge_release_cleanup(struct goroutine_judge *judge);

struct goroutine_verdict goroutine_judge_wait(struct goroutine_judge *judge, const struct goroutine_wait *wait);
