#include "object/budget.h"

#include "base/clock.h"

/* Decoding may take a second of CPU at a stretch, and a quarter of the time in the long run. */
#define BURST_NS NS_PER_SECOND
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
	return !budget->paced || budget->busy_until_ns < clock_monotonic_ns() + BURST_NS * TIME_PER_WORK;
}

uint64_t budget_start_work(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

void budget_end_work(struct names_budget *budget, uint64_t started_ns)
{
	uint64_t work_ns = budget_start_work() - started_ns;
	uint64_t now_ns = clock_monotonic_ns();

	budget->busy_until_ns = MAX(budget->busy_until_ns, now_ns) + work_ns * TIME_PER_WORK;
}
