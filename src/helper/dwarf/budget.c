#include "helper/dwarf/budget.h"

#include "base/clock.h"

/* By the clock and not by CPU time, because it is on a busy host that a window is in danger of being late.
 * Time is earned back during the work too, so a stretch can last a third longer than the burst. */
#define BURST_NS (300 * NS_PER_MS)
#define TIME_PER_WORK 4

void budget_charge(struct names_budget *budget, size_t *charged_bytes, size_t bytes)
{
	budget->used_bytes += bytes - *charged_bytes;
	*charged_bytes = bytes;
}

/* A quarter is kept for decoded units, which come and go. */
bool budget_admits(const struct names_budget *budget, uint64_t bytes)
{
	size_t limit = budget->max_bytes - budget->max_bytes / 4;
	return !bytes || (bytes <= limit && budget->used_bytes <= limit - bytes);
}

bool budget_has_time(const struct names_budget *budget)
{
	return !budget->paced || rate_limit_allows(&budget->time, clock_monotonic_ns(), BURST_NS * TIME_PER_WORK);
}

void budget_spend_time(struct names_budget *budget, uint64_t started_ns)
{
	uint64_t work_ns = clock_monotonic_ns() - started_ns;

	rate_limit_charge(&budget->time, started_ns, work_ns * TIME_PER_WORK);
}
