/* Holds something to an average rate, while allowing bursts.
 *
 * Each use is charged some time, and the limit remembers the moment by which all charges will have run off.
 * For example, charging 10 ms for each 1 ms of work, with 3 s of credit, allows 300 ms of work at once and a tenth of
 * the time in the long run. A zeroed limit has its whole credit. It has no lock of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct rate_limit {
	uint64_t paid_until_ns;
};

static inline bool rate_limit_allows(const struct rate_limit *limit, uint64_t now_ns, uint64_t credit_ns)
{
	return limit->paid_until_ns <= now_ns + credit_ns;
}

/* For a use that began at start_ns. */
static inline void rate_limit_charge(struct rate_limit *limit, uint64_t start_ns, uint64_t charge_ns)
{
	limit->paid_until_ns = MAX(limit->paid_until_ns, start_ns) + charge_ns;
}

/* For uses that all cost the same: one in each spacing_ns, and up to `burst` at once. Charges it if it is allowed. */
static inline bool rate_limit_take(struct rate_limit *limit, uint64_t now_ns, uint64_t spacing_ns, unsigned burst)
{
	if (!rate_limit_allows(limit, now_ns, (burst - 1) * spacing_ns))
		return false;
	rate_limit_charge(limit, now_ns, spacing_ns);
	return true;
}
