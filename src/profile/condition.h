/* What --where asks of a sample's labels. */
#pragma once

#include <pthread.h>
#include <regex.h>

#include "base/log.h"
#include "profile/profile.h"

#define CONDITION_FORMS "LABEL=VALUE, LABEL!=VALUE, LABEL~REGEX or LABEL!~REGEX"
#define CENSUS_MAX_CONDITIONS 8
#define CENSUS_MAX_VALUES 1000

/* A label that a sample lacks counts as "". */
struct condition {
	char key[DESCRIPTION_TEXT_SIZE];
	const char *value;
	bool is_pattern;
	bool is_negated;
};

/* The result points into `text`. A pattern from a stranger must be a simple one, since a few bytes of some take
 * minutes to compile or to match. */
int condition_parse(const char *text, bool from_stranger, struct condition *ret, struct problem *problem);

/* "=", "!=", "~" or "!~". */
const char *condition_operator(const struct condition *condition);

/* Whether it can be decided for a whole window, from its description. */
bool condition_is_on_host(const struct condition *condition);

/* Which values were seen, to explain why nothing matched. Threads may share one. */
struct census {
	pthread_mutex_t lock;
	struct census_entry {
		bool was_seen;
		bool was_met;
		/* No longer gathered once it was met. */
		struct intern values;
	} entries[CENSUS_MAX_CONDITIONS];
};

#define CENSUS_EMPTY                                                                                                   \
	{                                                                                                              \
		.lock = PTHREAD_MUTEX_INITIALIZER                                                                      \
	}

void census_release_cleanup(struct census *census);

/* Conditions made ready for one thread. A sample must meet all the negated ones, and for each label that the others
 * name, one of those. */
struct matcher {
	const struct condition *conditions;
	size_t count;
	regex_t *patterns;
	struct census *census;
};

/* census may be NULL. Release it in any case. */
int matcher_init(struct matcher *matcher, const struct condition *conditions, size_t count, struct census *census);
void matcher_release_cleanup(struct matcher *matcher);

bool matcher_accepts(const struct matcher *matcher, const struct profile *profile, uint32_t labels);

/* False if nothing that was recorded on this host can be accepted. */
bool matcher_accepts_host(const struct matcher *matcher, const char *host);
